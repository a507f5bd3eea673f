// flags: -foffload-lto
// Static constructors run in a kernel that never starts the runtime, yet may call into it.
// Always inlined: in machine code, clang 19 may fail to mark that kernel as one.
#include "check.h"

#pragma omp begin declare target
__attribute__((noinline)) static void count_up(int *values, int n) {
  for (int i = 0; i < n; i++)
    values[i] = i + omp_get_thread_num() + omp_get_num_threads();
}

struct Table {
  int sum = 0, on_device = !omp_is_initial_device();
  explicit Table(int n) {
    int values[10];
    count_up(values, n);
    for (int i = 0; i < n; i++)
      sum += values[i];
  }
};
Table first(10), second(first.sum / 11);
#pragma omp end declare target

int main() {
  int sums[2], on_device;
#pragma omp target map(from : sums, on_device)
  sums[0] = first.sum, sums[1] = second.sum, on_device = second.on_device;
  CHECK_EQ(sums[0], 55);
  CHECK_EQ(sums[1], 15);
  CHECK(on_device);
  return finish();
}

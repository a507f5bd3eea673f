/* Static schedules assign iterations as OpenMP prescribes. */
#include "check.h"

enum { N = 203, T = 37 };

int main(void) {
  int one[N], five[N], block[N], huge[N];
#pragma omp target parallel num_threads(T) map(from : one, five, block, huge)
  {
#pragma omp for schedule(static, 1) nowait
    for (int i = 0; i < N; i++)
      one[i] = omp_get_thread_num();
#pragma omp for schedule(monotonic : static, 5) nowait
    for (int i = 0; i < N; i++)
      five[i] = omp_get_thread_num();
#pragma omp for schedule(static) nowait
    for (int i = 0; i < N; i++)
      block[i] = omp_get_thread_num();
#pragma omp for schedule(static, 0x7fffffff)
    for (int i = 0; i < N; i++)
      huge[i] = omp_get_thread_num();
  }
  int sizes[T] = {0};
  for (int i = 0; i < N; i++) {
    CHECK_EQ(one[i], i % T);
    CHECK_EQ(five[i], i / 5 % T);
    CHECK_EQ(huge[i], 0);
    CHECK(block[i] >= (i ? block[i - 1] : 0) && block[i] < T);
    sizes[(unsigned)block[i] % T]++;
  }
  for (int t = 0; t < T; t++)
    CHECK(sizes[t] == N / T || sizes[t] == N / T + 1);
  return finish();
}

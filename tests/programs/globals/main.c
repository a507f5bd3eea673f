/* Kernels in two files share one device variable, which the host can update. */
#include "../check.h"

#pragma omp begin declare target
extern int counter;
#pragma omp end declare target

void add_in_other_file(int amount);

int main(void) {
  add_in_other_file(2);
#pragma omp target
  counter *= 10;
#pragma omp target update from(counter)
  CHECK_EQ(counter, 70);
  counter = 1;
#pragma omp target update to(counter)
  add_in_other_file(3);
#pragma omp target update from(counter)
  CHECK_EQ(counter, 4);
  return finish();
}

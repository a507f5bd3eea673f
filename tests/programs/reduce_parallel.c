/* Reductions within a team of any size, also back to back without a barrier between. */
#include "check.h"

int main(void) {
  const int sizes[] = {1, 2, 3, 31, 32, 33, 63, 64, 65, 100, 128};
  for (int k = 0; k < 11; k++) {
    int size = sizes[k];
    long first = 5, second = 7;
#pragma omp target teams num_teams(1) thread_limit(128) map(first, second)
#pragma omp parallel num_threads(size)
    {
#pragma omp for reduction(+ : first) nowait
      for (int i = 1; i <= 200; i++)
        first += i;
#pragma omp for reduction(+ : second) nowait
      for (int i = 1; i <= 200; i++)
        second += (long)i << 32;
    }
    CHECK_EQ(first, 20105);
    CHECK_EQ(second, (20100L << 32) + 7);
  }
  return finish();
}

/* A kernel that stays generic, in blocks with no workers, a few, and a ragged last warp. */
#include "check.h"

int main(void) {
  const int limits[] = {1, 20, 33, 40, 75, 128};
  for (int k = 0; k < 6; k++) {
    int limit = limits[k], wrong = 0, serial = 0;
#pragma omp target teams num_teams(2) thread_limit(limit) map(wrong, serial)
    {
      omp_set_dynamic(0);
      int members = 0, size = 0, sum = 0;
#pragma omp atomic
      serial++;
#pragma omp parallel reduction(+ : members)
      {
        members++;
#pragma omp single
        size = omp_get_num_threads();
      }
#pragma omp parallel for reduction(+ : sum)
      for (int i = 1; i <= 100; i++)
        sum += i;
#pragma omp atomic
      wrong += members != size || size > limit || size != omp_get_max_threads() || sum != 5050;
    }
    CHECK_EQ(serial, 2);
    CHECK_EQ(wrong, 0);
  }
  return finish();
}

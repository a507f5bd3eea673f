/* Nested and serialized regions report their levels, and leave the outer loop undisturbed. */
#include "check.h"

#pragma omp begin declare target
static int inner_errors(int outer_thread, int outer_size) {
  int errors = 0, sum = 0;
#pragma omp parallel num_threads(4)
  {
    errors += omp_get_level() != 2 || omp_get_active_level() != (outer_size > 1);
    errors += omp_get_thread_num() != 0 || omp_get_num_threads() != 1;
    errors += omp_get_ancestor_thread_num(1) != outer_thread || omp_get_team_size(1) != outer_size;
    errors += omp_get_team_size(0) != 1 || omp_get_team_size(2) != 1 || omp_get_team_size(3) != -1;
#pragma omp for schedule(dynamic) reduction(+ : sum)
    for (int i = 0; i < 4; i++)
      sum += i;
  }
  return errors + (sum != 6) + (omp_get_thread_num() != outer_thread) + (omp_get_level() != 1);
}
#pragma omp end declare target

int main(void) {
  for (int wide = 0; wide < 2; wide++) {
    int errors = 0, trips = 0;
#pragma omp target parallel for if (parallel : wide) num_threads(40) schedule(dynamic, 2)          \
    reduction(+ : errors, trips)
    for (int i = 0; i < 100; i++)
      errors += inner_errors(omp_get_thread_num(), wide ? 40 : 1), trips++;
#pragma omp target map(errors, trips)
    {
      omp_set_num_threads(40);
#pragma omp parallel for if (wide) schedule(dynamic, 2) reduction(+ : errors, trips)
      for (int i = 0; i < 100; i++)
        errors += inner_errors(omp_get_thread_num(), wide ? 40 : 1), trips++;
    }
    CHECK_EQ(errors, 0);
    CHECK_EQ(trips, 200);
  }
  return finish();
}

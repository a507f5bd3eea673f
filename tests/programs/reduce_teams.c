/* Reductions across one team, a few, several groups, and more than the launch has records for. */
#include "check.h"

int main(void) {
  const int shapes[][2] = {{1, 128}, {2, 1},    {7, 45},   {64, 3},
                           {65, 2},  {130, 33}, {1100, 2}, {4200, 1}};
  for (int k = 0; k < 8; k++) {
    int teams = shapes[k][0], threads = shapes[k][1], n = teams * threads + 300;
    long sum = 11;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads)            \
    reduction(+ : sum)
    for (int i = 1; i <= n; i++)
      sum += i;
    CHECK_EQ(sum, 11 + n * (n + 1L) / 2);
  }
  return finish();
}

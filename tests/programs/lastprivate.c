/* lastprivate and linear take the value of the last iteration, whichever thread ran it. */
#include "check.h"

int main(void) {
  for (int n = 1; n < 700; n += 233) {
    int a = -1, b = -1, c = -1, d = -1, step = 0;
#pragma omp target teams distribute parallel for lastprivate(a) map(a) num_teams(2)
    for (int i = 0; i < n; i++)
      a = 3 * i;
#pragma omp target teams distribute parallel for lastprivate(b) map(b) num_teams(2)                \
    schedule(dynamic, 5) num_threads(20)
    for (int i = 0; i < n; i++)
      b = 5 * i;
#pragma omp target teams distribute lastprivate(c) map(c) num_teams(3)
    for (int i = 0; i < n; i++)
      c = 7 * i;
#pragma omp target parallel for lastprivate(d) linear(step : 2) map(d, step)
    for (int i = 0; i < n; i++) {
      step += 2;
      d = i + step;
    }
    CHECK_EQ(a, 3 * (n - 1));
    CHECK_EQ(b, 5 * (n - 1));
    CHECK_EQ(c, 7 * (n - 1));
    CHECK_EQ(d, 3 * n - 1);
    CHECK_EQ(step, 2 * n);
  }
  return finish();
}

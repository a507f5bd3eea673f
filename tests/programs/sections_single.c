/* sections, single, master and masked each run once, on the right thread. */
#include "check.h"

int main(void) {
  for (int threads = 1; threads < 70; threads += 34) {
    int runs[6] = {0}, master = -1, masked = -1, seen = 0;
#pragma omp target parallel num_threads(threads) map(runs, master, masked, seen)
    {
#pragma omp sections
      {
        runs[0]++;
#pragma omp section
        runs[1]++;
#pragma omp section
        runs[2]++;
      }
#pragma omp single
      runs[3] = runs[0] + runs[1] + runs[2] == 3;
#pragma omp atomic
      seen += runs[3];
#pragma omp master
      runs[4]++, master = omp_get_thread_num();
#pragma omp masked filter(threads - 1)
      runs[5]++, masked = omp_get_thread_num();
    }
    for (int i = 0; i < 6; i++)
      CHECK_EQ(runs[i], 1);
    CHECK_EQ(seen, threads);
    CHECK_EQ(master, 0);
    CHECK_EQ(masked, threads - 1);
  }
  return finish();
}

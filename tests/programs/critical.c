/* Critical sections exclude other lanes, warps and teams. */
#include "check.h"

int main(void) {
  int plain = 0, named = 0;
#pragma omp target teams num_teams(3) thread_limit(40) map(plain, named)
#pragma omp parallel
  {
#pragma omp critical
    {
      int before = *(volatile int *)&plain;
#pragma omp flush
      *(volatile int *)&plain = before + 1;
    }
    if (omp_get_thread_num() % 3 == 0) {
#pragma omp critical(other) hint(omp_sync_hint_contended)
      named += 2;
    }
  }
  CHECK_EQ(plain, 120);
  CHECK_EQ(named, 3 * 14 * 2);
  return finish();
}

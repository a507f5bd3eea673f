/* Launches from several host threads, and with nowait, share the runtime's pools. */
#include "check.h"

enum { LAUNCHES = 4, N = 400 };

int main(void) {
  long sums[2 * LAUNCHES] = {0};
#pragma omp parallel for num_threads(LAUNCHES)
  for (int k = 0; k < LAUNCHES; k++) {
    long sum = 0;
#pragma omp target teams distribute parallel for num_teams(100) thread_limit(4) reduction(+ : sum)
    for (int i = 0; i < N; i++)
      sum += i * k;
    sums[k] = sum;
  }
  long a = 0, b = 0;
#pragma omp target teams distribute parallel for num_teams(100) thread_limit(4) reduction(+ : a)   \
    nowait
  for (int i = 0; i < N; i++)
    a += i;
#pragma omp target teams distribute num_teams(100) thread_limit(1) reduction(+ : b) nowait
  for (int i = 0; i < N; i++)
    b += 2 * i;
#pragma omp taskwait
  for (int k = 0; k < LAUNCHES; k++)
    CHECK_EQ(sums[k], k * (N - 1) * N / 2);
  CHECK_EQ(a, (N - 1) * N / 2);
  CHECK_EQ(b, (N - 1) * N);
  return finish();
}

/* Dispatched schedules, with members in different loops at once, in both kinds of kernel. */
#include "check.h"

enum { N = 300 };

#pragma omp begin declare target
static void loops(int *hits, int *last) {
#pragma omp for schedule(dynamic, 7) nowait
  for (int i = 0; i < N; i++)
#pragma omp atomic
    hits[i] += 1;
#pragma omp for schedule(guided) nowait
  for (long i = 0; i < N; i++)
#pragma omp atomic
    hits[i] += 2;
#pragma omp for schedule(runtime) nowait
  for (unsigned i = 0; i < N; i++)
#pragma omp atomic
    hits[i] += 4;
#pragma omp for schedule(auto)
  for (int i = 0; i < N; i++)
#pragma omp atomic
    hits[i] += 8;
#pragma omp single
  *last += 1;
}
#pragma omp end declare target

int main(void) {
  int hits[N] = {0}, calls = 0;
#pragma omp target parallel map(hits, calls)
  loops(hits, &calls);
#pragma omp target map(hits, calls)
  {
    loops(hits, &calls);
    omp_set_schedule(omp_sched_static, 0);
#pragma omp parallel
    loops(hits, &calls);
  }
  CHECK_EQ(calls, 3);
  for (int i = 0; i < N; i++)
    CHECK_EQ(hits[i], 45);
  return finish();
}

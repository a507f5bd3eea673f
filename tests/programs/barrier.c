/* Barriers in teams of every kind: whole blocks, whole warps, part of a warp, and one thread. */
#include "check.h"

#pragma omp begin declare target
/* Passes values round the team, and counts those that arrive wrong. */
static void rotate(int *ring, int size, int *wrong) {
  int me = omp_get_thread_num(), errors = omp_get_num_threads() != size;
  for (int round = 0; round < 3; round++) {
    ring[me] = 1000 * round + me;
#pragma omp barrier
    errors += ring[(me + size / 2) % size] != 1000 * round + (me + size / 2) % size;
#pragma omp barrier
  }
#pragma omp atomic
  *wrong += errors;
}
#pragma omp end declare target

int main(void) {
  int ring[128], wrong = 0;
  const int sizes[] = {1, 2, 31, 32, 33, 64, 77, 96};
#pragma omp target parallel map(ring, wrong)
  rotate(ring, omp_get_num_threads(), &wrong);
  for (int k = 0; k < 8; k++) {
    int size = sizes[k];
#pragma omp target teams num_teams(1) thread_limit(128) map(ring, wrong)
#pragma omp parallel num_threads(size)
    rotate(ring, size, &wrong);
  }
  /* The link makes this one SPMD, and the setting keeps the next one generic. */
#pragma omp target map(ring, wrong)
  for (int k = 0; k < 8; k++)
#pragma omp parallel num_threads(sizes[k])
    rotate(ring, sizes[k], &wrong);
#pragma omp target map(ring, wrong)
  for (int k = 0; k < 8; k++) {
    omp_set_num_threads(sizes[k]);
#pragma omp parallel
    rotate(ring, sizes[k], &wrong);
  }
  CHECK_EQ(wrong, 0);
  return finish();
}

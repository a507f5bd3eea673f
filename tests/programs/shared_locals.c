/* Locals of the main thread and of a member that other threads reach, from small to very large. */
#include "check.h"

#pragma omp begin declare target
static long fill_and_sum(int *data, int n, int step) {
#pragma omp parallel for
  for (int i = 0; i < n; i += step)
    data[i] = i;
  long sum = 0;
  for (int i = 0; i < n; i += step)
    sum += data[i] == i;
  return sum;
}

static long inner(void) {
  int data[250];
  return fill_and_sum(data, 250, 1);
}

/* The inner array must not overlap the outer one. */
static long outer(void) {
  int data[200];
  for (int i = 0; i < 200; i++)
    data[i] = -1;
  long sum = fill_and_sum(data, 200, 10) + inner();
  for (int i = 0; i < 200; i++)
    sum += data[i] == -1;
  return sum;
}

static int read_opposite(int **published) {
  int me = omp_get_thread_num(), mine = 3 * me;
  published[me] = &mine;
#pragma omp barrier
  int wrong = *published[39 - me] != 3 * (39 - me);
#pragma omp barrier
  return wrong;
}
#pragma omp end declare target

int main(void) {
  long results[2][2];
#pragma omp target teams num_teams(2) map(from : results)
  {
    int large[14000];
    results[omp_get_team_num()][0] = outer();
    results[omp_get_team_num()][1] = fill_and_sum(large, 14000, 140);
  }
  for (int team = 0; team < 2; team++) {
    CHECK_EQ(results[team][0], 450);
    CHECK_EQ(results[team][1], 100);
  }

  int *published[40], wrong = 0;
#pragma omp target parallel num_threads(40) map(alloc : published) reduction(+ : wrong)
  wrong += read_opposite(published);
  CHECK_EQ(wrong, 0);
  return finish();
}

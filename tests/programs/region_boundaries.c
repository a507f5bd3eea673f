/* The team's code sees all that a region wrote, and none of what the next one writes. */
#include "check.h"

enum { TEAMS = 2, N = 128, ROUNDS = 4 };

int main(void) {
  int data[TEAMS][N] = {{0}}, echo[TEAMS][ROUNDS];
#pragma omp target teams distribute num_teams(TEAMS) map(data) map(from : echo)
  for (int team = 0; team < TEAMS; team++)
    for (int round = 0; round < ROUNDS; round++) {
      if (data[team][N - 1] != round)
        continue;
#pragma omp parallel for
      for (int i = 0; i < N; i++)
        data[team][i]++;
      int sum = 0;
      for (int i = 0; i < N; i += 16)
        sum += data[team][i];
      echo[team][round] = sum;
    }
  for (int team = 0; team < TEAMS; team++)
    for (int round = 0; round < ROUNDS; round++)
      CHECK_EQ(echo[team][round], (round + 1) * N / 16);
  return finish();
}

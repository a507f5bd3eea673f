/* The team's code decides by a value that it then changes, also when all threads run that code. */
#include "check.h"

int main(void) {
  int pending[2] = {3, 3}, members = 0, rounds = 0;
#pragma omp target teams num_teams(2) map(pending) reduction(+ : members, rounds)
  while (pending[omp_get_team_num()] > 0) {
    pending[omp_get_team_num()]--;
    rounds++;
#pragma omp parallel num_threads(70) reduction(+ : members)
    members++;
  }
  CHECK_EQ(rounds, 6);
  CHECK_EQ(members, 6 * 70);
  return finish();
}

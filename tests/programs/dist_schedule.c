/* A user's dist_schedule decides the team, whatever the link does to the loop. */
#include "check.h"

enum { N = 1000, TEAMS = 3 };

int main(void) {
  int team[N], thread[N];
#pragma omp target teams distribute parallel for dist_schedule(static, 64) num_teams(TEAMS)        \
    thread_limit(64)
  for (int i = 0; i < N; i++)
    team[i] = omp_get_team_num(), thread[i] = omp_get_thread_num();
  for (int i = 0; i < N; i++) {
    CHECK_EQ(team[i], i / 64 % TEAMS);
    CHECK_EQ(thread[i], i % 64);
  }

#pragma omp target teams distribute parallel for dist_schedule(static, 50) schedule(static, 1)     \
    num_teams(TEAMS) thread_limit(32)
  for (int i = 0; i < N; i++)
    team[i] = omp_get_team_num(), thread[i] = omp_get_thread_num();
  for (int i = 0; i < N; i++) {
    CHECK_EQ(team[i], i / 50 % TEAMS);
    CHECK_EQ(thread[i], i % 50 % 32);
  }

#pragma omp target teams distribute parallel for dist_schedule(static, 64) schedule(static, 4)     \
    num_teams(TEAMS) thread_limit(64)
  for (int i = 0; i < N; i++)
    team[i] = omp_get_team_num(), thread[i] = omp_get_thread_num();
  for (int i = 0; i < N; i++) {
    CHECK_EQ(team[i], i / 64 % TEAMS);
    CHECK_EQ(thread[i], i % 64 / 4);
  }

#pragma omp target teams distribute dist_schedule(static) num_teams(4)
  for (int i = 0; i < N; i++)
    team[i] = omp_get_team_num();
  for (int i = 0; i < N; i++)
    CHECK_EQ(team[i], i / 250);
  return finish();
}

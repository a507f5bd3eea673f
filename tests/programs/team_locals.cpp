/* Regions use what clang leaves on the main thread's stack, and the locals of a recursion. */
#include "check.h"

template <class Body> __attribute__((noinline)) static void for_each(int count, Body body) {
#pragma omp parallel for
  for (int i = 0; i < count; i++)
    body(i);
}

static int sum_down(int depth) {
  if (depth == 0)
    return 0;
  int row[4];
#pragma omp parallel for
  for (int i = 0; i < 4; i++)
    row[i] = depth;
  int below = sum_down(depth - 1);
  return below + row[3];
}

int main() {
  int table[2][40];
#pragma omp target teams distribute map(from : table)
  for (int team = 0; team < 2; team++) {
    int offset = 100 * team;

    for_each(40, [&](int i) { table[team][i] = offset + i; });
  }
  for (int i = 0; i < 80; i++)
    CHECK_EQ(table[i / 40][i % 40], i / 40 * 100 + i % 40);

  int weights[4] = {1, 2, 3, 4}, totals[2];
#pragma omp target teams num_teams(2) firstprivate(weights) map(from : totals)
  {
#pragma omp parallel for
    for (int i = 0; i < 4; i++)
      weights[i] *= 10;
    totals[omp_get_team_num()] = weights[0] + weights[1] + weights[2] + weights[3];
  }
  CHECK_EQ(totals[0], 100);
  CHECK_EQ(totals[1], 100);

  int sum, depth = 3;
#pragma omp target map(from : sum)
  sum = sum_down(depth);
  CHECK_EQ(sum, 6);
  return finish();
}

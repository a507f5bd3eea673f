/* The team's code copies and clears memory once, also when all threads run that code. */
#include "check.h"

template <int n> struct Level {
  double x[n];
};

template <int n> static void rotate() {
  Level<n> before[2], now[2], next[2];
  double rise[2][n];
  for (int team = 0; team < 2; team++)
    for (int i = 0; i < n; i++)
      before[team].x[i] = 1, now[team].x[i] = 2 + i, next[team].x[i] = 7 + i;
#pragma omp target teams distribute map(before, now, next) map(from : rise)
  for (int team = 0; team < 2; team++) {
    before[team] = now[team];
    now[team] = next[team];
    next[team] = Level<n>{};
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      rise[team][i] = now[team].x[i] - before[team].x[i] + next[team].x[i];
  }
  for (int i = 0; i < 2 * n; i++)
    CHECK_EQ(rise[i / n][i % n], 5);
}

__attribute__((noinline)) static void pop_front(int *queue, int length) {
  __builtin_memmove(queue, queue + 1, (length - 1) * sizeof(int));
}

int main() {
  rotate<3>();
  rotate<40>();

  int queue[8] = {0, 1, 2, 3, 4, 5, 6, 7}, seen[7], length = 8;
#pragma omp target map(queue) map(from : seen)
  {
    pop_front(queue, length);
#pragma omp parallel for
    for (int i = 0; i < 7; i++)
      seen[i] = queue[i];
  }
  for (int i = 0; i < 7; i++)
    CHECK_EQ(seen[i], i + 1);
  return finish();
}

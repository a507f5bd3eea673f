// Taskloops split as asked, and construct and destroy each task's private objects.
#include "check.h"

struct Tally {
  int *live;
  int uses = 0;
  explicit Tally(int *live) : live(live) { ++*live; }
  Tally(const Tally &other) : live(other.live) { ++*live; }
  ~Tally() { --*live; }
};

int main() {
  int by_count[20], by_grain[20], live = 0, last = 0, empty = 0;
#pragma omp target map(by_count, by_grain, live, last, empty)
  {
    Tally tally(&live);
#pragma omp taskloop num_tasks(4) firstprivate(tally) shared(by_count)
    for (int i = 0; i < 20; i++)
      by_count[i] = tally.uses++;
#pragma omp taskloop grainsize(9) firstprivate(tally) lastprivate(last) shared(by_grain)
    for (long i = 57; i >= 0; i -= 3)
      by_grain[19 - i / 3] = tally.uses++, last = i + 100;
#pragma omp taskloop grainsize(1) shared(empty)
    for (int i = 0; i < empty - 5; i++)
      empty = 1;
  }
  for (int i = 0; i < 20; i++) {
    CHECK_EQ(by_count[i], i % 5);
    CHECK_EQ(by_grain[i], i % 10);
  }
  CHECK_EQ(live, 0);
  CHECK_EQ(last, 100);
  CHECK_EQ(empty, 0);
  return finish();
}

/* Reductions over task groups, taskloops, and the tasks of a parallel region. */
#include "check.h"

int main(void) {
  int group = 1, loop = 2, region = 3;
#pragma omp target map(group, loop, region)
  {
#pragma omp taskgroup task_reduction(* : group)
    for (int i = 1; i <= 5; i++) {
#pragma omp task in_reduction(* : group)
      group *= i;
    }
#pragma omp taskloop reduction(+ : loop) num_tasks(3)
    for (int i = 0; i < 10; i++)
      loop += i;
#pragma omp parallel num_threads(35) reduction(task, + : region)
    {
      region++;
#pragma omp task in_reduction(+ : region)
      region += 10;
    }
  }
  CHECK_EQ(group, 120);
  CHECK_EQ(loop, 47);
  CHECK_EQ(region, 3 + 35 * 11);
  return finish();
}

/* The largest block, with data that fits the runtime's scratch memory and data that does not. */
#include "check.h"

int main(void) {
  double sum = 0, bins[5] = {0};
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(1024) reduction(+ : sum)
  for (int i = 0; i < 3000; i++)
    sum += i;
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(1000) reduction(+ : bins)
  for (int i = 0; i < 2000; i++)
    bins[i % 5] += 1;
  CHECK_EQ(sum, 2999 * 1500);
  for (int i = 0; i < 5; i++)
    CHECK_EQ(bins[i], 400);
  return finish();
}

/* Teams reductions made by the main threads of a generic kernel. */
#include "check.h"

int main(void) {
  const int counts[] = {1, 5, 64, 200};
  for (int k = 0; k < 4; k++) {
    int teams = counts[k], top = -1;
    long sum = 0;
#pragma omp target teams distribute num_teams(teams) thread_limit(1) reduction(+ : sum)            \
    reduction(max : top)
    for (int i = 0; i < 300; i++) {
      sum += i;
      top = i * 7 % 300 > top ? i * 7 % 300 : top;
    }
    CHECK_EQ(sum, 299 * 150);
    CHECK_EQ(top, 299);
  }

  long total = 0;
#pragma omp target teams distribute num_teams(3) reduction(+ : total)
  for (int row = 0; row < 7; row++)
#pragma omp parallel for reduction(+ : total)
    for (int column = 0; column < 150; column++)
      total += row * column;
  CHECK_EQ(total, 21 * 149 * 75);
  return finish();
}

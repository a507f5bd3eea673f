/* A floating-point sum that is sensitive to order comes out the same each time. */
#include "check.h"

static float sum_with(int teams, int threads) {
  float sum = 0;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads)            \
    schedule(dynamic) reduction(+ : sum)
  for (int i = 1; i <= 1000; i++)
    sum += (i % 3 ? 1e7f : -2e7f) / (i / 3 + 1) + 1.0f / i;
  return sum;
}

int main(void) {
  float few = sum_with(9, 70), many = sum_with(200, 4);
  CHECK(few != 0 && few - many < 100 && many - few < 100);
  for (int run = 0; run < 3; run++) {
    CHECK_EQ(sum_with(9, 70), few);
    CHECK_EQ(sum_with(200, 4), many);
  }
  return finish();
}

/* Each iteration of a combined loop runs once, for any trip count and launch shape. */
#include "check.h"

enum { N = 1500 };
static int hits[N + 1];

static void verify(int n) {
  for (int i = 0; i <= N; i++) {
    CHECK_EQ(hits[i], i < n);
    hits[i] = 0;
  }
}

int main(void) {
  const int sizes[] = {0, 1, 33, 128, 129, N};
  for (int k = 0; k < 6; k++) {
    int n = sizes[k];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++)
      hits[i]++;
    verify(n);
    const int limits[] = {1, 45, 128};
    for (int l = 0; l < 3; l++) {
      int limit = limits[l];
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(limit)
      for (int i = 0; i < n; i++)
        hits[i]++;
      verify(n);
    }
  }
  return finish();
}

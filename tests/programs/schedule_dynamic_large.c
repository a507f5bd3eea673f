/* Upstream's runtime takes heap for each thread of such a loop, and crashes when there is none. */
#include "check.h"
#include <stdlib.h>

int main(void) {
  int n = 1 << 17;
  char *hits = calloc(n, 1);
#pragma omp target teams distribute parallel for schedule(dynamic) map(hits[ : n])
  for (int i = 0; i < n; i++)
    hits[i]++;
  for (int i = 0; i < n; i++)
    CHECK_EQ(hits[i], 1);
  return finish();
}

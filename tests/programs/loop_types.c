/* All four induction types, steps, descending loops and collapse. */
#include "check.h"

int main(void) {
  int hits[600] = {0};
  unsigned from = 4000000000u;
  long far = 1L << 40;
  unsigned long size = 600;
#pragma omp target teams distribute parallel for num_teams(2)
  for (unsigned i = from; i < from + 600; i++)
    hits[i - from] += 1;
#pragma omp target teams distribute parallel for num_teams(2)
  for (long i = far + 599 * 3; i >= far; i -= 3)
    hits[(i - far) / 3] += 2;
#pragma omp target teams distribute parallel for num_teams(2) schedule(dynamic, 3)
  for (unsigned long i = 0; i < size; i++)
    hits[i] += 4;
#pragma omp target teams distribute parallel for collapse(3) num_teams(2)
  for (int i = -5; i < 5; i++)
    for (int j = 0; j < 12; j += 2)
      for (int k = 10; k > 0; k--)
        hits[(i + 5) * 60 + j * 5 + k - 1] += 8;
  for (int i = 0; i < 600; i++)
    CHECK_EQ(hits[i], 15);
  return finish();
}

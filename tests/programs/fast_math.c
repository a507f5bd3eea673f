// flags: -ffast-math
/* The host then flushes subnormals to zero. The device does not, and `fmod` relies on that. */
#include "check.h"
#include <math.h>

int main(void) {
  double dividend = 7.25, rest;
#pragma omp target map(from : rest)
  rest = fmod(dividend, 2.0 + omp_get_team_num());
  CHECK_EQ(rest, 1.25);
  return finish();
}

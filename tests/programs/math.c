/* libdevice's functions agree with the host's. */
#include "check.h"
#include <math.h>

#pragma omp begin declare target
static double mixture(double x) {
  return sqrt(x) + exp(-x) * sin(x) + pow(x, 1.5) + logf(x + 1) + fabs(floor(-x));
}
#pragma omp end declare target

int main(void) {
  double values[20];
#pragma omp target teams distribute parallel for map(from : values)
  for (int i = 0; i < 20; i++)
    values[i] = mixture(i * 0.37);
  for (int i = 0; i < 20; i++)
    CHECK(fabs(values[i] - mixture(i * 0.37)) < 1e-5);
  return finish();
}

// A program that calls the library on the device.
#include <stdio.h>
double twice(double);
#pragma omp declare target(twice)

int main(void) {
  double x = 21;
#pragma omp target map(x)
  x = twice(x);
  printf("%g\n", x);
}

// Computes pi on the GPU, as the area under 4 / (1 + x * x) from 0 to 1.
//
//   devrt clang-22 -O2 -fopenmp --offload-arch=sm_90 pi.c -o pi
#include <math.h>
#include <omp.h>
#include <stdio.h>

enum { STEPS = 10000 };

int main(void) {
  double pi = 0;
  int on_device = 0;
#pragma omp target teams distribute parallel for reduction(+ : pi) reduction(| : on_device)
  for (int i = 0; i < STEPS; i++) {
    double x = (i + 0.5) / STEPS;
    pi += 4 / (1 + x * x) / STEPS;
    on_device |= !omp_is_initial_device();
  }
  printf("pi = %.8f, computed on the %s\n", pi, on_device ? "device" : "host");
  return fabs(pi - M_PI) > 1e-8;
}

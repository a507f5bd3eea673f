/* Times target regions whose data is already on the device, and checks each result.

   A program takes one optional argument, a divisor for its sizes. With it, each benchmark launches
   its kernel exactly once, which suits the simulated GPU. */
#pragma once

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RUNS = 201, WARM_UPS = 2 };

static long divisor = 1;
static int once, failures;

static void read_arguments(int argc, char **argv) {
  once = argc > 1;
  divisor = once ? atol(argv[1]) : 1;
  if (argc > 2 || divisor < 1 || divisor > 1024 || (divisor & (divisor - 1))) {
    fprintf(stderr, "usage: %s [DIVISOR], a power of two up to 1024\n", argv[0]);
    exit(2);
  }
}

static int by_value(const void *left, const void *right) {
  double x = *(const double *)left, y = *(const double *)right;
  return (x > y) - (x < y);
}

static void report(const char *name, double *seconds, int runs, double got, double want) {
  int right = fabs(got - want) <= 1e-9 * fabs(want);
  failures += !right;
  qsort(seconds, runs, sizeof(double), by_value);
  printf("%-22s %10.1f us %s\n", name, seconds[runs / 2] * 1e6, right ? "ok" : "WRONG");
  fflush(stdout);
}

/* Prints the median wall time of the statement, and whether `got` then equals `want`. */
#define BENCH(name, runs, want, got, ...)                                                          \
  do {                                                                                             \
    double seconds[MOST_RUNS];                                                                     \
    int timed = once ? 1 : runs;                                                                   \
    for (int run = once ? 0 : -WARM_UPS; run < timed; run++) {                                     \
      double start = omp_get_wtime();                                                              \
      __VA_ARGS__;                                                                                 \
      seconds[run < 0 ? 0 : run] = omp_get_wtime() - start;                                        \
    }                                                                                              \
    report(name, seconds, timed, got, want);                                                       \
  } while (0)

/* An array on both sides, with every element set to `value`. */
static double *device_array(long n, double value) {
  double *array = malloc(n * sizeof(double));
  for (long i = 0; i < n; i++)
    array[i] = value;
#pragma omp target enter data map(to : array[0 : n])
  return array;
}

static double fetch(double *array, long index) {
#pragma omp target update from(array[index : 1])
  return array[index];
}

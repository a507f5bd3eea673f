/* Kernels that the runtime was not tuned on. */
#include "../timing.h"

static float float_sum(double *a, int n) {
  float sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += (float)a[i];
  return sum;
}

static int count_odd(int *index, int n) {
  int count = 0;
#pragma omp target teams distribute parallel for reduction(+ : count)
  for (int i = 0; i < n; i++)
    count += index[i] & 1;
  return count;
}

static int range(int *index, int n) {
  int low = 1 << 30, high = -1;
#pragma omp target teams distribute parallel for reduction(min : low) reduction(max : high)
  for (int i = 0; i < n; i++) {
    low = index[i] < low ? index[i] : low;
    high = index[i] > high ? index[i] : high;
  }
  return high - low;
}

static void transpose(double *a, double *c, int rows, int columns) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      c[(long)j * rows + i] = 2 * a[(long)i * columns + j];
}

static double stencil(double *a, double *c, int rows, int columns) {
  double change = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(max : change)
  for (int i = 1; i < rows - 1; i++)
    for (int j = 1; j < columns - 1; j++) {
      long at = (long)i * columns + j;
      c[at] = a[at - columns] + a[at - 1] + a[at + 1] + a[at + columns];
      change = fmax(change, fabs(c[at] - a[at]));
    }
  return change;
}

static void spmv_thread(int *index, double *a, double *x, double *y, int rows, int width) {
#pragma omp target teams distribute parallel for
  for (int row = 0; row < rows; row++) {
    double sum = 0;
    for (int k = row * width; k < (row + 1) * width; k++)
      sum += a[k] * x[index[k]];
    y[row] = sum;
  }
}

static void spmv_team(int *index, double *a, double *x, double *y, int rows, int width) {
#pragma omp target teams distribute
  for (int row = 0; row < rows; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int k = row * width; k < (row + 1) * width; k++)
      sum += a[k] * x[index[k]];
    y[row] = sum;
  }
}

/* The teams reduction keeps this kernel and the next generic. */
static double row_norms(double *a, int rows, int columns) {
  double total = 0;
#pragma omp target teams distribute reduction(+ : total)
  for (int row = 0; row < rows; row++) {
    double squares = 0;
#pragma omp parallel for reduction(+ : squares)
    for (int j = 0; j < columns; j++)
      squares += a[(long)row * columns + j] * a[(long)row * columns + j];
    total += sqrt(squares);
  }
  return total;
}

static double serial_teams(double *a, int n) {
  double sum = 0;
#pragma omp target teams distribute reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += a[i];
  return sum;
}

static void two_phases(double *a, double *c, int rows, int columns) {
#pragma omp target teams distribute
  for (int row = 0; row < rows; row++) {
    double *out = c + (long)row * columns;
#pragma omp parallel
    {
#pragma omp for
      for (int j = 0; j < columns; j++)
        out[j] = a[j] + j;
#pragma omp for schedule(guided)
      for (int j = 0; j < columns / 2; j++)
        out[j] += out[columns - 1 - j];
    }
  }
}

static int histogram(int *index, int n) {
  int bins[64] = {0};
#pragma omp target teams distribute parallel for map(bins)
  for (int i = 0; i < n; i++)
#pragma omp atomic
    bins[index[i] % 64]++;
  return bins[5];
}

static void scale(double *a, double *c, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    c[i] = 9 * a[i];
}

static double one_team_sum(double *a, int n) {
  double sum = 0;
#pragma omp target parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += a[i];
  return sum;
}

int main(int argc, char **argv) {
  read_arguments(argc, argv);
  int n = (1 << 23) / divisor, rows = n / 256, short_rows = n / 16;
  double *a = device_array(n, 1), *c = device_array(n, 0), got;
  int *index = malloc(n * sizeof(int));
  for (int i = 0; i < n; i++)
    index[i] = i * 4099L % n;
#pragma omp target enter data map(to : index[0 : n])

  BENCH("float sum", 51, n, got, got = float_sum(a, n));
  BENCH("integer count", 51, n / 2, got, got = count_odd(index, n));
  BENCH("min and max", 51, n - 1, got, got = range(index, n));
  BENCH("collapse", 51, 2, fetch(c, n - 1), transpose(a, c, rows, 256));
  BENCH("stencil", 51, 3, got, got = stencil(a, c, rows, 256));
  BENCH("spmv, thread a row", 21, 16, fetch(c, short_rows - 1),
        spmv_thread(index, a, a, c, short_rows, 16));
  BENCH("spmv, team a row", 21, 256, fetch(c, rows - 1), spmv_team(index, a, a, c, rows, 256));
  BENCH("generic row norms", 21, 16. * rows, got, got = row_norms(a, rows, 256));
  BENCH("generic serial teams", 21, rows, got, got = serial_teams(a, rows));
  BENCH("atomics", 21, n / 64, got, got = histogram(index, n));
  BENCH("100 iterations", 201, 9, fetch(c, 99), scale(a, c, 100));
  BENCH("sum of 1000", 201, 1000, got, got = float_sum(a, 1000));
  BENCH("sum in one team", 201, 4096, got, got = one_team_sum(a, 4096));
  /* Last, because upstream's runtime deadlocks on it in the simulator. */
  BENCH("two phases", 21, 257, fetch(c, n - 256), two_phases(a, c, rows, 256));
  return failures != 0;
}

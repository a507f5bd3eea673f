/* Kernels whose time goes mostly to the runtime, and a few to compare them with. */
#include "../timing.h"

#pragma omp declare target
double row_dot(const double *row, const double *x, int n);
void fill(double *scratch, int n, double seed);
#pragma omp end declare target

static void empty(void) {
#pragma omp target
  ;
}

static void triad(double *a, double *b, double *c, long n) {
#pragma omp target teams distribute parallel for
  for (long i = 0; i < n; i++)
    c[i] = a[i] + 3 * b[i];
}

static double dot(double *a, double *b, long n) {
  double s = 0;
#pragma omp target teams distribute parallel for reduction(+ : s)
  for (long i = 0; i < n; i++)
    s += a[i] * b[i];
  return s;
}

static double stats(double *a, long n) {
  double s = 0, q = 0, m = 0;
  long k = 0;
#pragma omp target teams distribute parallel for reduction(+ : s, q, k) reduction(max : m)
  for (long i = 0; i < n; i++) {
    s += a[i];
    q += a[i] * a[i];
    k++;
    m = a[i] > m ? a[i] : m;
  }
  return s + q + m + k;
}

static double hist(double *a, long n) {
  double h[16] = {0};
#pragma omp target teams distribute parallel for reduction(+ : h[0 : 16])
  for (long i = 0; i < n; i++)
    h[i & 15] += a[i];
  return h[3];
}

static void gemv(double *a, double *x, double *y, int rows, int cols) {
#pragma omp target teams distribute
  for (int r = 0; r < rows; r++) {
    double s = 0;
#pragma omp parallel for reduction(+ : s)
    for (int j = 0; j < cols; j++)
      s += a[(long)r * cols + j] * x[j];
    y[r] = s;
  }
}

static void gemv_other_file(double *a, double *x, double *y, int rows, int cols) {
#pragma omp target teams distribute
  for (int r = 0; r < rows; r++)
    y[r] = row_dot(a + (long)r * cols, x, cols);
}

static void dyn(double *a, double *c, int n) {
#pragma omp target teams distribute parallel for schedule(dynamic)
  for (int i = 0; i < n; i++)
    c[i] = a[i] * 5;
}

static void escape(double *a, double *c, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    double s[8];
    fill(s, 8, a[i]);
    c[i] = s[i & 7];
  }
}

static void plain(double *a, double *c, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    c[i] = a[i] * 6;
}

int main(int argc, char **argv) {
  read_arguments(argc, argv);
  long n = (1L << 26) / divisor, medium = n >> 4;
  int rows = n >> 10;
  double *a = device_array(n, 1), *b = device_array(n, 2), *c = device_array(n, 0), got;

  BENCH("empty", 201, 1, fetch(a, 0), empty());
  BENCH("triad 2^26", 21, 7, fetch(c, n - 1), triad(a, b, c, n));
  BENCH("dot 2^16", 101, 2. * (n >> 10), got, got = dot(a, b, n >> 10));
  BENCH("dot 2^20", 101, 2. * (n >> 6), got, got = dot(a, b, n >> 6));
  BENCH("dot 2^26", 21, 2. * n, got, got = dot(a, b, n));
  BENCH("stats 2^22", 51, 3. * medium + 1, got, got = stats(a, medium));
  BENCH("array-reduce 2^22", 11, medium / 16, got, got = hist(a, medium));
  BENCH("gemv 65536x256", 21, 512, fetch(c, rows - 1), gemv(a, b, c, rows, 256));
  BENCH("gemv other file", 5, 1024, fetch(c, rows / 2 - 1),
        gemv_other_file(a, b, c, rows / 2, 512));
  BENCH("escaping local 2^18", 5, 8, fetch(c, 7), escape(a, c, n >> 8));
  BENCH("static 2^22", 11, 6, fetch(c, medium - 1), plain(a, c, medium));
  /* Last, because upstream's runtime crashes on it. */
  BENCH("dynamic 2^22", 11, 5, fetch(c, medium - 1), dyn(a, c, medium));
  return failures != 0;
}

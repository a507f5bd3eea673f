/* In a file of their own, so that only the link can see into them. */
#pragma omp declare target

double row_dot(const double *row, const double *x, int n) {
  double s = 0;
#pragma omp parallel for reduction(+ : s)
  for (int j = 0; j < n; j++)
    s += row[j] * x[j];
  return s;
}

void fill(double *s, int n, double seed) {
  for (int i = 0; i < n; i++)
    s[i] = seed + i;
}

#pragma omp end declare target

#pragma omp begin declare target
double row_dot(const double *row, const double *x, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int j = 0; j < n; j++)
    sum += row[j] * x[j];
  return sum;
}
#pragma omp end declare target

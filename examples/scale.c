// A second file with a kernel. The demo compiles it wrongly on purpose, to show a refusal.
void scale(int n, double factor, double *x) {
#pragma omp target teams distribute parallel for map(x[0 : n])
  for (int i = 0; i < n; i++)
    x[i] *= factor;
}

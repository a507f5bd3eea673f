#pragma omp begin declare target
void mark_ends(double *data, int n, double value) { data[0] = data[n - 1] = value; }
#pragma omp end declare target

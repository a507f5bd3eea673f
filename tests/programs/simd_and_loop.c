/* simd and loop constructs, some of which run SPMD kernels with one thread. */
#include "check.h"

enum { N = 200 };

int main(void) {
  int data[N] = {0}, sum = 0, last = 0;
#pragma omp target simd
  for (int i = 0; i < N; i++)
    data[i] += 1;
#pragma omp target teams distribute simd num_teams(3) reduction(+ : sum) lastprivate(last) map(last)
  for (int i = 0; i < N; i++)
    data[i] += 2, sum += i, last = i;
#pragma omp target teams distribute parallel for simd num_teams(2) schedule(simd : static, 4)
  for (int i = 0; i < N; i++)
    data[i] += 4;
#pragma omp target teams loop num_teams(2) reduction(+ : sum)
  for (int i = 0; i < N; i++)
    data[i] += 8, sum += i;
  for (int i = 0; i < N; i++)
    CHECK_EQ(data[i], 15);
  CHECK_EQ(sum, (N - 1) * N);
  CHECK_EQ(last, N - 1);
  return finish();
}

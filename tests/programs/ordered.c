/* Ordered regions and doacross dependences run in iteration order. */
#include "check.h"

enum { N = 100, M = 9 };

int main(void) {
  int order[2 * N], next = 0;
  long paths[M][M];
#pragma omp target parallel map(next) map(from : order, paths)
  {
#pragma omp for ordered schedule(dynamic, 3)
    for (int i = 0; i < N; i++)
#pragma omp ordered
      order[next++] = i;
#pragma omp for ordered
    for (int i = N; i < 2 * N; i++)
#pragma omp ordered
      order[next++] = i;
#pragma omp for ordered(2)
    for (int i = 0; i < M; i++)
      for (int j = 0; j < M; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
        paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1;
#pragma omp ordered depend(source)
      }
  }
  for (int i = 0; i < 2 * N; i++)
    CHECK_EQ(order[i], i);
  CHECK_EQ(paths[M - 1][M - 1], 12870);
  return finish();
}

// flags: -fopenmp-version=51
/* Atomic updates, captures and comparisons across teams. */
#include "check.h"

enum { N = 300 };

int main(void) {
  int tickets[N] = {0}, next = 0, highest = 0;
  double sum = 0;
  float product = 1;
#pragma omp target teams distribute parallel for map(tickets, next, highest, sum, product)
  for (int i = 0; i < N; i++) {
    int ticket;
#pragma omp atomic capture
    ticket = next++;
    tickets[ticket]++;
#pragma omp atomic
    sum += i;
    if (i % 30 == 0) {
#pragma omp atomic
      product *= 2;
    }
#pragma omp atomic compare
    highest = highest < i ? i : highest;
  }
  for (int i = 0; i < N; i++)
    CHECK_EQ(tickets[i], 1);
  CHECK_EQ(sum, (N - 1) * N / 2);
  CHECK_EQ(product, 1024);
  CHECK_EQ(highest, N - 1);
  return finish();
}

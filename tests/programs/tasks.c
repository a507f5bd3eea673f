/* Recursive, dependent, undeferred, untied and final tasks. */
#include "check.h"

#pragma omp begin declare target
static int fibonacci(int n) {
  if (n < 2)
    return n;
  int a, b;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 2)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}
#pragma omp end declare target

int main(void) {
  int values[8], chain = 0, parts = 0, finals = 0, inner = 0;
#pragma omp target map(values, chain, parts, finals, inner)
  {
#pragma omp parallel num_threads(8)
    values[omp_get_thread_num()] = fibonacci(omp_get_thread_num() % 5);
#pragma omp task depend(out : chain) shared(chain) priority(1)
    chain = 3;
#pragma omp task depend(inout : chain) shared(chain) affinity(chain)
    chain *= 5;
#pragma omp taskwait depend(in : chain)
    chain += 1;
#pragma omp taskgroup
#pragma omp task untied shared(parts)
    {
      parts = parts * 10 + 1;
#pragma omp taskyield
      parts = parts * 10 + 2;
    }
#pragma omp task final(1) shared(finals)
#pragma omp task shared(finals)
    finals = omp_in_final() + omp_in_explicit_task();
#pragma omp task depend(in : chain) shared(inner)
#pragma omp parallel for reduction(+ : inner)
    for (int i = 0; i < 10; i++)
      inner += i;
#pragma omp taskwait
    finals += 10 * omp_in_final();
  }
  for (int i = 0; i < 8; i++)
    CHECK_EQ(values[i], "01123"[i % 5] - '0');
  CHECK_EQ(chain, 16);
  CHECK_EQ(parts, 12);
  CHECK_EQ(finals, 2);
  CHECK_EQ(inner, 45);
  return finish();
}

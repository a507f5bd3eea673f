/* Regions that share many variables: more than a generic kernel passes in shared memory. */
#include "check.h"

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define ALL(f) TEN(f, v1) TEN(f, v2) TEN(f, v3) TEN(f, v4) TEN(f, v5) TEN(f, v6)
#define DECLARE(name) int name = next++;
#define ADD(name) sum = sum * 3 % 1000003 + name;

int main(void) {
  int next = 0;
  ALL(DECLARE)
  long sum = 0, spmd = 0, generic = 0;
  ALL(ADD)
#pragma omp target parallel map(spmd)
  if (omp_get_thread_num() == 5) {
    long sum = 0;
    ALL(ADD)
    spmd = sum;
  }
#pragma omp target map(generic)
  {
    omp_set_num_threads(8);
#pragma omp parallel
    if (omp_get_thread_num() == 5) {
      long sum = 0;
      ALL(ADD)
      generic = sum;
    }
  }
  CHECK_EQ(spmd, sum);
  CHECK_EQ(generic, sum);
  return finish();
}

/* Parallel regions reached through pointers, and host addresses of `indirect` functions. */
#include "check.h"

static int count_members(void) {
  int members = 0;
#pragma omp parallel num_threads(6) reduction(+ : members)
  members++;
  return members;
}
static int answer(void) { return 42; }
#pragma omp declare target to(count_members)

int exported(void) { return 7; }
#pragma omp declare target to(exported) indirect

#pragma omp begin declare target
void *__llvm_omp_indirect_call_lookup(void *host);
#pragma omp end declare target

int main(void) {
  int results[3];
  long on_host = (long)exported;
  for (int which = 0; which < 2; which++) {
#pragma omp target map(results)
    {
      int (*volatile function)(void) = which ? answer : count_members;
      results[which] = function();
#ifdef __NVPTX__
      results[2] = ((int (*)(void))__llvm_omp_indirect_call_lookup((void *)on_host))();
#else
      results[2] = ((int (*)(void))on_host)();
#endif
    }
  }
  CHECK_EQ(results[0], 6);
  CHECK_EQ(results[1], 42);
  CHECK_EQ(results[2], 7);
  return finish();
}

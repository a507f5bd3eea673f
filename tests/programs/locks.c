/* Simple and nestable locks. One lane of each warp competes, which is all that sm_60 allows. */
#include "check.h"

int main(void) {
  int simple = 0, nested = 0, errors = 0;
#pragma omp target map(simple, nested, errors)
  {
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock_with_hint(&nest, omp_sync_hint_none);
    errors += !omp_test_lock(&lock) + (omp_test_nest_lock(&nest) != 1);
#pragma omp parallel num_threads(2) reduction(+ : errors)
    errors += omp_test_lock(&lock) + omp_test_nest_lock(&nest);
    omp_unset_lock(&lock);
    omp_unset_nest_lock(&nest);

#pragma omp parallel num_threads(96)
    for (int i = 0; i < 5 && omp_get_thread_num() % 32 == 0; i++) {
      omp_set_lock(&lock);
      *(volatile int *)&simple = *(volatile int *)&simple + 1;
      omp_unset_lock(&lock);
      omp_set_nest_lock(&nest);
      omp_set_nest_lock(&nest);
      int depth = omp_test_nest_lock(&nest);
      omp_unset_nest_lock(&nest);
      omp_unset_nest_lock(&nest);
      *(volatile int *)&nested = *(volatile int *)&nested + depth;
      omp_unset_nest_lock(&nest);
    }
    omp_destroy_lock(&lock);
    omp_destroy_nest_lock(&nest);
  }
  CHECK_EQ(errors, 0);
  CHECK_EQ(simple, 15);
  CHECK_EQ(nested, 45);
  return finish();
}

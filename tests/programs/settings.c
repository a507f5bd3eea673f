/* Settings are inherited by regions and tasks, and a change stays with whoever made it. */
#include "check.h"

int main(void) {
  int errors = 0, serial_size = 0;
#pragma omp target map(errors, serial_size)
  {
    omp_set_num_threads(9);
    omp_set_schedule(omp_sched_dynamic, 4);
#pragma omp parallel reduction(+ : errors)
    {
      omp_sched_t kind;
      int chunk, me = omp_get_thread_num();
      omp_get_schedule(&kind, &chunk);
      errors += kind != omp_sched_dynamic || chunk != 4 || omp_get_num_threads() != 9;
      omp_set_num_threads(me + 1);
      omp_set_default_device(me);
#pragma omp barrier
#pragma omp task
      omp_set_num_threads(100);
#pragma omp taskwait
      errors += omp_get_max_threads() != me + 1 || omp_get_default_device() != me;
    }
    errors += omp_get_max_threads() != 9;
    omp_set_max_active_levels(0);
#pragma omp parallel
    serial_size = omp_get_num_threads();
  }
  CHECK_EQ(errors, 0);
  CHECK_EQ(serial_size, 1);
  return finish();
}

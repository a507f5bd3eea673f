/* A detached task is complete only when its event is fulfilled, here by another warp. */
#include "check.h"

int main(void) {
  int before_wait = 0, before_dependent = 0;
#pragma omp target map(before_wait, before_dependent)
  {
    omp_event_handle_t events[2];
    int published = 0, values[2] = {0};
#pragma omp parallel num_threads(64)
    if (omp_get_thread_num() == 0) {
      omp_event_handle_t event;
#pragma omp task detach(event)
      {
        events[0] = event;
#pragma omp flush
#pragma omp atomic
        published++;
      }
#pragma omp taskwait
      before_wait = values[0];
#pragma omp task detach(event) depend(out : values[1])
      {
        events[1] = event;
#pragma omp flush
#pragma omp atomic
        published++;
      }
#pragma omp task depend(in : values[1])
      before_dependent = values[1];
    } else if (omp_get_thread_num() == 32) {
      for (int i = 0; i < 2; i++) {
        for (int seen = 0; seen <= i;) {
#pragma omp atomic read
          seen = published;
        }
        for (int delay = 0; delay < 200; delay++) {
#pragma omp flush
        }
        values[i] = 5 + i;
        omp_fulfill_event(events[i]);
      }
    }
  }
  CHECK_EQ(before_wait, 5);
  CHECK_EQ(before_dependent, 6);
  return finish();
}

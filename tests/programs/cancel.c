/* With cancellation off, its constructs do nothing, and their barriers still hold. */
#include "check.h"

int main(void) {
  int trips = 0, late = 0;
#pragma omp target map(trips, late)
#pragma omp parallel num_threads(50)
  {
#pragma omp for
    for (int i = 0; i < 100; i++) {
#pragma omp cancel for if (i == 3)
#pragma omp cancellation point for
#pragma omp atomic
      trips++;
    }
#pragma omp cancel parallel if (trips < 0)
#pragma omp barrier
#pragma omp atomic
    late += trips != 100;
  }
  CHECK_EQ(trips, 100);
  CHECK_EQ(late, 0);
  return finish();
}

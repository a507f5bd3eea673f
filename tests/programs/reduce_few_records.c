// flags: -fopenmp-cuda-teams-reduction-recs-num=3
/* More teams than records, and then more data than the runtime's pool holds, so that teams must
   take turns at the records. */
#include "check.h"

typedef struct {
  long count;
  char unused[(1 << 15) - 8];
} Large;
#pragma omp declare reduction(add:Large : omp_out.count += omp_in.count)

int main(void) {
  long sum = 0;
#pragma omp target teams distribute parallel for num_teams(10) reduction(+ : sum)
  for (int i = 0; i < 2000; i++)
    sum += i;
  CHECK_EQ(sum, 1999 * 1000);

  static Large large;
#pragma omp target teams num_teams(260) thread_limit(1) reduction(add : large)
  large.count += omp_get_team_num();
  CHECK_EQ(large.count, 259 * 130);
  return finish();
}

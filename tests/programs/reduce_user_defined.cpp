// User-defined reductions, and different operators within and across teams.
#include "check.h"

struct Best {
  float value = -1;
  short index = -1;
  void offer(Best other) {
    if (other.value > value || (other.value == value && other.index < index))
      *this = other;
  }
};
#pragma omp declare reduction(best:Best : omp_out.offer(omp_in))

int main() {
  Best best;
  long sum = 0;
#pragma omp target teams distribute parallel for num_teams(3) reduction(best : best)               \
    reduction(+ : sum)
  for (short i = 0; i < 900; i++) {
    best.offer({float(i * 37 % 450), i});
    sum += i;
  }
  CHECK_EQ(best.value, 449);
  CHECK_EQ(best.index, 377);
  CHECK_EQ(sum, 899 * 450);

  unsigned busiest = 0;
#pragma omp target teams num_teams(3) reduction(max : busiest)
#pragma omp distribute parallel for dist_schedule(static, 128) reduction(+ : busiest)
  for (int i = 0; i < 400; i++)
    busiest++;
  CHECK_EQ(busiest, 144);
  return finish();
}

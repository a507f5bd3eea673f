/* Every thread of many teams passes a local array to another file. Together the arrays are larger
   than the device heap, and some outgrow a thread's share of the runtime's pool. */
#include "../check.h"

#pragma omp begin declare target
void mark_ends(double *data, int n, double value);

static double with_huge_array(double value) {
  double huge[2000];
  mark_ends(huge, 2000, value);
  return huge[0] + huge[1999];
}
#pragma omp end declare target

enum { N = 80 * 128 };

int main(void) {
  static double out[N];
#pragma omp target teams distribute parallel for num_teams(80) map(from : out)
  for (int i = 0; i < N; i++) {
    double local[200];
    mark_ends(local, 200, i);
    double extra = i % 1000 ? 2 * i : with_huge_array(i);
    out[i] = local[0] + local[199] + extra;
  }
  for (int i = 0; i < N; i++)
    CHECK_EQ(out[i], 4 * i);
  return finish();
}

/* A parallel reduction in another file's function, which must see the state that the kernel set up.
 */
#include "../check.h"

#pragma omp begin declare target
double row_dot(const double *row, const double *x, int n);
#pragma omp end declare target

enum { ROWS = 6, COLUMNS = 200 };

int main(void) {
  double a[ROWS][COLUMNS], x[COLUMNS], y[ROWS], z[ROWS];
  for (int j = 0; j < COLUMNS; j++) {
    x[j] = 2;
    for (int i = 0; i < ROWS; i++)
      a[i][j] = i + j;
  }
#pragma omp target teams distribute num_teams(2)
  for (int i = 0; i < ROWS; i++)
    y[i] = row_dot(a[i], x, COLUMNS);
#pragma omp target teams distribute parallel for
  for (int i = 0; i < ROWS; i++)
    z[i] = row_dot(a[i], x, COLUMNS);
  for (int i = 0; i < ROWS; i++) {
    CHECK_EQ(y[i], 2 * i * COLUMNS + COLUMNS * (COLUMNS - 1));
    CHECK_EQ(z[i], y[i]);
  }
  return finish();
}

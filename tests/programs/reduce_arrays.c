/* Array sections, bytes, and one too large for the runtime's scratch memory. */
#include "check.h"

int main(void) {
  double section[20] = {0};
  char bytes[12] = {0};
  int large[60] = {0};
#pragma omp target teams distribute parallel for num_teams(2) reduction(+ : section[0 : 16])
  for (int i = 0; i < 800; i++)
    section[i % 16] += i % 16;
#pragma omp target teams distribute parallel for num_teams(2) reduction(+ : bytes)
  for (int i = 0; i < 1200; i++)
    bytes[i % 12]++;
#pragma omp target parallel for reduction(+ : large)
  for (int i = 0; i < 600; i++)
    large[i % 60] += i % 60;
  for (int i = 0; i < 20; i++)
    CHECK_EQ(section[i], i < 16 ? 50 * i : 0);
  for (int i = 0; i < 12; i++)
    CHECK_EQ(bytes[i], 100);
  for (int i = 0; i < 60; i++)
    CHECK_EQ(large[i], 10 * i);
  return finish();
}

/* Every operator, on types of every width, in one construct. */
#include "check.h"

int main(void) {
  char any = 0, all = 1;
  unsigned char parity = 0;
  short lowest = 999;
  unsigned common = ~0u;
  long bits = 0;
  float product = 1;
  double highest = -1;
#pragma omp target teams distribute parallel for num_teams(3) thread_limit(70) reduction(|| : any) \
    reduction(&& : all) reduction(^ : parity) reduction(min : lowest) reduction(& : common)        \
    reduction(| : bits) reduction(* : product) reduction(max : highest)
  for (int i = 0; i < 401; i++) {
    any = any || i == 277;
    all = all && i != 400;
    parity ^= i;
    lowest = (i + 50) % 401 - 9 < lowest ? (i + 50) % 401 - 9 : lowest;
    common &= ~(1u << i % 31);
    bits |= 1L << i % 50;
    product *= i % 40 ? 1 : 2;
    highest = i * 0.5 > highest ? i * 0.5 : highest;
  }
  CHECK(any && !all);
  CHECK_EQ(parity, 400 & 255);
  CHECK_EQ(lowest, -9);
  CHECK_EQ(common, 1u << 31);
  CHECK_EQ(bits, (1L << 50) - 1);
  CHECK_EQ(product, 2048);
  CHECK_EQ(highest, 200);
  return finish();
}

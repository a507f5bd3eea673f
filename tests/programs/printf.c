/* Text from the device; printf.stdout has the lines. */
#include "check.h"

int main(void) {
#pragma omp target
  {
    printf("plain text\n");
    printf("%d %ld %.2f %s %c\n", -7, 1L << 40, 2.5, "word", 'x');
    puts("from puts");
#pragma omp error at(execution) severity(warning) message("only a warning")
  }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 100; i++)
    if (i == 77)
      printf("iteration %d\n", i);
  return finish();
}

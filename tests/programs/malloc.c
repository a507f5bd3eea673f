/* Heap memory outlives the kernel that took it. */
#include "check.h"
#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { N = 70 };

int main(void) {
  long blocks[N];
  int wrong = 0;
#pragma omp target teams distribute parallel for map(from : blocks)
  for (int i = 0; i < N; i++) {
    char *text = malloc(i + 1);
    assert(text);
    memset(text, 'a', i);
    text[i] = 0;
    blocks[i] = (long)text;
  }
#pragma omp target parallel for reduction(+ : wrong)
  for (int i = 1; i < N; i++) {
    const char *text = (char *)blocks[i], *shorter = (char *)blocks[i - 1];
    wrong +=
        strlen(text) != i || memcmp(text, shorter, i - 1) != 0 || memcmp(text, shorter, i) <= 0;
  }
#pragma omp target parallel for
  for (int i = 0; i < N; i++)
    free((void *)blocks[i]);
  CHECK_EQ(wrong, 0);
  return finish();
}

/* Checks for the self-checking programs. A program ends with `return finish();`. */
#pragma once

#include <omp.h>
#include <stdio.h>

static int failures;

#define CHECK(condition) CHECK_EQ(!!(condition), 1)
#define CHECK_EQ(got, want) check_equal(got, want, #got, __FILE__, __LINE__)

static inline void check_equal(double got, double want, const char *what, const char *file,
                               int line) {
  if (got != want && failures++ < 10)
    printf("%s:%d: %s is %.17g, not %.17g\n", file, line, what, got, want);
}

/* Right results from the host's fallback would prove nothing. */
static int finish(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  CHECK(!on_host);
  puts(failures ? "FAILED" : "ok");
  return failures != 0;
}

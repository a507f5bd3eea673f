// Times devrt_db_get for each configuration on standard input, on the device argv[1].

#include <devrt_db.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { Most = 10000, Rounds = 20 };
static char configurations[Most][256];
static double times[Most * Rounds];

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  int count = 0;
  while (count < Most && scanf("%255s", configurations[count]) == 1)
    ++count;
  devrt_db_options options = DEVRT_DB_OPTIONS_INIT;
  options.compile = 0;
  double start = microseconds();
  devrt_db *db = devrt_db_open(&options);
  double opening = microseconds() - start;
  int lookups = count * Rounds;
  for (int i = 0; i < lookups; ++i) {
    // The stride is prime, so that neighbours in the file are not looked up together.
    const char *configuration = configurations[i * 7919L % count];
    start = microseconds();
    const devrt_db_kernel *kernel = devrt_db_get(db, configuration, argv[argc - 1]);
    times[i] = microseconds() - start;
    if (!kernel)
      return fprintf(stderr, "%s\n", devrt_db_error());
    devrt_db_release(kernel);
  }
  opening += times[0];
  qsort(times, lookups, sizeof *times, ascending);
  printf(
      "  open and first lookup %.0f us; of %d lookups, median %.0f us, 99th percentile %.0f us\n",
      opening, lookups, times[lookups / 2], times[lookups * 99 / 100]);
  devrt_db_close(db);
}

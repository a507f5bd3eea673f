// An FFT is chosen at run time. It comes from a database, or else is compiled and cached.

#include "tone.h"

#include <devrt_db.h>

int main() {
  devrt_db_options options = DEVRT_DB_OPTIONS_INIT;
  devrt_db *db = devrt_db_open(&options);
  const char *wanted = "size=64,exec_op=block,type=r2c,real_mode=folded";
  const devrt_db_kernel *kernel = db ? devrt_db_get(db, wanted, "native-cpu") : nullptr;
  devrt_db_function entry = kernel ? devrt_db_load(kernel) : nullptr;
  if (!entry) {
    fprintf(stderr, "%s\n", devrt_db_error());
    return 1;
  }
  printf("%s\n", kernel->origin == DEVRT_DB_FROM_DATABASE ? kernel->path : kernel->misses);

  float signal[Size], spectrum[Size + 2], work[4 * Size];
  makeTone(signal, 5);
  ((void (*)(const float *, float *, float *, unsigned))entry)(signal, spectrum, work, 1);
  printPeaks(spectrum);

  devrt_db_release(kernel);
  devrt_db_close(db);
}

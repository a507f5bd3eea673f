/* Finds the best precompiled kernel for a device, or has devrt compile it. Link with -ldevrt_db.
 *
 * Threads may share a devrt_db. A function that fails returns null, and devrt_db_error says why. */

#ifndef DEVRT_DB_H
#define DEVRT_DB_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct devrt_db devrt_db;

typedef struct devrt_db_options {
  size_t size;          /* sizeof(devrt_db_options), so that it can grow */
  const void *caller;   /* any address in the library or program that databases lie beside */
  const char *manifest; /* a kernel.toml or its folder; null for the bundled FFT */
  int compile;          /* whether a miss goes on to the user's cache, and then to the compiler */
  unsigned clang;       /* the only major of clang whose kernels to take; 0 for any */
  unsigned cuda;        /* the newest major of CUDA that the driver can load; 0 for any */
} devrt_db_options;

/* The defaults. A string literal lies in the file that uses it, which makes that the caller. */
#define DEVRT_DB_OPTIONS_INIT {sizeof(devrt_db_options), "caller", NULL, 1, 0, 0}

typedef enum devrt_db_origin {
  DEVRT_DB_FROM_DATABASE,
  DEVRT_DB_FROM_CACHE,
  DEVRT_DB_FROM_COMPILER
} devrt_db_origin;

/* All of it lasts until devrt_db_release, even past devrt_db_close. */
typedef struct devrt_db_kernel {
  const void *image; /* a cubin for cuModuleLoadData, an AMD code object or a shared library */
  size_t size;
  const char *entry;  /* the name of the kernel in it */
  const char *target; /* what it was built for */
  const char *path;   /* the database that it was in, or "" */
  const char *misses; /* why it was not found sooner, a line for each reason */
  devrt_db_origin origin;
} devrt_db_kernel;

typedef void (*devrt_db_function)(void);

/* Reads the manifest. Databases are opened when a lookup first needs them. */
devrt_db *devrt_db_open(const devrt_db_options *options);
void devrt_db_close(devrt_db *db);

/* `configuration` is like "size=1024,exec_op=block,type=r2c". `device` is like "sm_90" or
 * "gfx90a:xnack+", or is "native-cpu" for this machine's processor. */
const devrt_db_kernel *devrt_db_get(const devrt_db *db, const char *configuration,
                                    const char *device);
void devrt_db_release(const devrt_db_kernel *kernel);

/* Loads a CPU kernel into this process. Cast the result to the type of its entry point. */
devrt_db_function devrt_db_load(const devrt_db_kernel *kernel);

/* The last failure on this thread. It lasts until the next one. */
const char *devrt_db_error(void);

#ifdef __cplusplus
}
#endif

#endif

#ifndef DEVRT_DB_MEMBERS

#if defined(__CUDACC__) || defined(__HIP__)
#define DEVRT_DB_DEVICE __device__
#define DEVRT_DB_OPENMP 0
#elif defined(_OPENMP) && defined(__clang__)
#define DEVRT_DB_DEVICE
#define DEVRT_DB_OPENMP 1
#else
#define DEVRT_DB_DEVICE
#define DEVRT_DB_OPENMP 0
#endif

#if DEVRT_DB_OPENMP
#include <stdio.h>
#include <stdlib.h>

// A target region is compiled for the host too, whose link does not have these functions.
namespace devrt_db {
#pragma omp begin declare variant match(device = {kind(nohost)})
enum { is_device = true };
#pragma omp end declare variant
#pragma omp begin declare variant match(device = {kind(host)})
enum { is_device = false };
#pragma omp end declare variant
} // namespace devrt_db
#define DEVRT_DB_CHECK(function)                                                                   \
  if (!devrt_db::is_device) {                                                                      \
    fputs(#function " is device code, but it was called on the host\n", stderr);                   \
    abort();                                                                                       \
  } else
#else
#define DEVRT_DB_CHECK(function)
#endif

#define DEVRT_DB_MEMBERS(function)                                                                 \
  static constexpr bool exists = true;                                                             \
  template <class... Arguments> static DEVRT_DB_DEVICE void execute(Arguments... arguments) {      \
    DEVRT_DB_CHECK(function) function(arguments...);                                               \
  }

#endif

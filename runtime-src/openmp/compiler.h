// What differs between clang majors. devrt builds the runtime only with those that it links for.
#pragma once

#if __clang_major__ >= 22
#define DEVRT_PARALLEL __kmpc_parallel_60
#define DEVRT_PARALLEL_EXTRA_PARAMETERS , i32 /*strict*/
#define DEVRT_HAS_OMP_VPRINTF 0
#define DEVRT_HAS_TASKLOOP_5 1
#else
#define DEVRT_PARALLEL __kmpc_parallel_51
#define DEVRT_PARALLEL_EXTRA_PARAMETERS
#define DEVRT_HAS_OMP_VPRINTF 1
#define DEVRT_HAS_TASKLOOP_5 0
#endif

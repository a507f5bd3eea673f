// Data that clang and libomptarget lay out.
#pragma once

#include "base.h"

namespace devrt {

struct Location {
  i32 reserved[4];
  const char *source; // ";file;function;line;column;;"
};

enum class Mode : u8 {
  Bare = 0,      // Never calls __kmpc_target_init: ompx_bare kernels and static constructors.
  Generic = 1,   // One main thread runs the team's code, and wakes workers for each region.
  Spmd = 2,      // All threads run the team's code, which clang has found free of side effects.
  Converted = 3, // As Spmd, but the link has left the side effects to thread 0.
};

struct KernelEnvironment {
  bool runtime_runs_workers;
  bool may_nest;
  Mode mode;
  i32 min_threads, max_threads, min_teams, max_teams;
  u32 record_size, record_count; // Of the teams reduction buffer.
  const Location *location;
  void *dynamic_environment;
};
static_assert(sizeof(KernelEnvironment) == 48);

// One per launch, with both counters zero. It exists only if the kernel has a reduction buffer.
struct LaunchEnvironment {
  u32 finished;
  u32 placement;
  void *records;
};
static_assert(sizeof(LaunchEnvironment) == 16);

struct IndirectCall {
  void *host, *device;
};

struct DeviceEnvironment {
  u32 debug_kind, device_count, device_number, dynamic_shared_size;
  u64 clock_frequency;
  const IndirectCall *indirect_calls; // Sorted by host address.
  u64 indirect_call_count;
  u64 hardware_parallelism;
};
static_assert(sizeof(DeviceEnvironment) == 48);

// The callbacks of a reduction. A list is an array of pointers to one thread's private copies.
using ShuffleFn = void (*)(void *list, i16 lane, i16 delta, i16 action);
using InterWarpFn = void (*)(void *list, i32 warps);
using RecordFn = void (*)(void *records, i32 index, void *list);

} // namespace devrt

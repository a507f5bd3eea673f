// Reduction within a team: a shuffle tree in each warp, then thread 0 adds up the warps. The order
// depends on the team's size alone.
//
// Clang's callback for the second step takes two barriers for every four bytes. But with the right
// request in `delta`, its shuffle callback also writes a warp's result to shared memory, or adds
// one from there. That takes two barriers in all, for any type.

#include "barrier.h"
#include "shuffle.h"

namespace devrt {
constexpr u32 kScratchWords = 512;
}

extern "C" {
MERGED SHARED u32 __devrt_scratch[devrt::kScratchWords];
// The next scratch word. One for each warp, since only its first lane uses it.
MERGED SHARED u32 __devrt_own_cursor[devrt::hw::kMaxThreads / devrt::hw::kWarp];
}

namespace devrt {

constexpr i16 kToScratch = -1, kFromScratch = -2;
constexpr u64 kUnrollUpTo = 16;

INLINE u32 exchange_word(u32 value, i16 request) {
  if (request >= 0)
    return shuffle_word(value, request);
  u32 cursor = __devrt_own_cursor[hw::warp()];
  __devrt_own_cursor[hw::warp()] = cursor + 1;
  if (request == kFromScratch)
    return __devrt_scratch[cursor];
  return __devrt_scratch[cursor] = value;
}

// `size` is at least the bytes of data, and a piece may be a single byte.
INLINE bool fits_in_scratch(u64 size, u32 warps) {
  u32 most_warps = divide_up(__devrt_max_threads, hw::kWarp);
  return size * (most_warps - 1) <= kScratchWords || size * (warps - 1) <= kScratchWords;
}

INLINE void reduce_warps(const Context &team, u64 size, void *list, ShuffleFn shuffle,
                         InterWarpFn inter_warp) {
  u32 warps = divide_up(team.size, hw::kWarp);
  if (!fits_in_scratch(size, warps)) {
    inter_warp(list, i32(warps));
    if (hw::thread() < warps)
      reduce_in_warp(warps, list, shuffle);
    return;
  }

  // Thread 0 may still be reading the previous reduction's scratch.
  team_barrier(team);
  if (hw::lane() == 0 && hw::warp() != 0) {
    __devrt_own_cursor[hw::warp()] = (hw::warp() - 1) * size;
    shuffle(list, 0, kToScratch, kIgnore);
  }
  team_barrier(team);
  if (hw::thread() == 0) {
#pragma nounroll
    for (u32 warp = 1; warp < warps; ++warp) {
      __devrt_own_cursor[0] = (warp - 1) * size;
      shuffle(list, 0, kFromScratch, kCombine);
    }
  }
}

extern "C" {

ALWAYS_INLINE u32 __kmpc_shuffle_int32(u32 value, i16 delta, i16) {
  return exchange_word(value, delta);
}

ALWAYS_INLINE u64 __kmpc_shuffle_int64(u64 value, i16 delta, i16) {
  auto halves = __builtin_bit_cast(hw::Halves, value);
  halves.x = exchange_word(halves.x, delta);
  halves.y = exchange_word(halves.y, delta);
  return __builtin_bit_cast(u64, halves);
}

ALWAYS_INLINE i32 __kmpc_nvptx_parallel_reduce_nowait_v2(Location *, u64 size, void *list,
                                                         ShuffleFn shuffle,
                                                         InterWarpFn inter_warp) {
  const Context team = context();
  if (team.sync == Sync::None)
    return 1;
  u32 lanes = min(team.size - hw::warp() * hw::kWarp, hw::kWarp);
  if (size <= kUnrollUpTo)
    reduce_in_warp_unrolled(lanes, list, shuffle);
  else
    reduce_in_warp(lanes, list, shuffle);
  if (team.size > hw::kWarp)
    reduce_warps(team, size, list, shuffle, inter_warp);
  return hw::thread() == 0;
}
}

} // namespace devrt

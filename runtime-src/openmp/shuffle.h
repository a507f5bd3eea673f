// Drives the shuffle callback that clang writes for each reduction.
//
// The callback passes each piece of the data through __kmpc_shuffle_int*, along with `delta`, and
// may then apply the operator to what came back.
#pragma once

#include "state.h"

namespace devrt {

// What the callback does with the values that came back.
constexpr i16 kCombine = 0, kIgnore = 3;

// `delta` holds a distance, and above that how many of the warp's lanes are absent.
constexpr u32 kAbsentShift = 8;

INLINE u32 shuffle_word(u32 value, i16 delta) {
  return hw::shuffle_down(~0u >> (delta >> kAbsentShift), value, delta % (1 << kAbsentShift));
}

INLINE void shuffle_step(u32 lanes, u32 distance, void *list, ShuffleFn shuffle) {
  shuffle(list, 0, i16((hw::kWarp - lanes) % hw::kWarp << kAbsentShift | distance),
          hw::lane() + distance < lanes ? kCombine : kIgnore);
}

// The first `lanes` lanes of a warp call this, and the first of them gets their total.
INLINE void reduce_in_warp(u32 lanes, void *list, ShuffleFn shuffle) {
#pragma nounroll
  for (u32 distance = hw::kWarp / 2; distance != 0; distance /= 2)
    shuffle_step(lanes, distance, list, shuffle);
}

INLINE void reduce_in_warp_unrolled(u32 lanes, void *list, ShuffleFn shuffle) {
#pragma unroll
  for (u32 distance = hw::kWarp / 2; distance != 0; distance /= 2)
    shuffle_step(lanes, distance, list, shuffle);
}

} // namespace devrt

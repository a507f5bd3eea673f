// A spin lock for the whole device. Before sm_70, lanes of one warp must not compete for it.
#pragma once

#include "hardware.h"

namespace devrt {

template <class T> INLINE bool try_lock(T &word, T holder = 1) {
  if (hw::load(word) != 0 || !hw::replace<T>(word, 0, holder))
    return false;
  hw::fence();
  return true;
}

template <class T> INLINE void lock(T &word, T holder = 1) {
  for (u32 wait = 32; !try_lock(word, holder); wait = min(2 * wait, 4096u))
    hw::pause(wait);
}

template <class T> INLINE void unlock(T &word) {
  hw::fence();
  hw::store(word, 0);
}

} // namespace devrt

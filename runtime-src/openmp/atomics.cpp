// Atomic operations on objects that no instruction covers, such as complex numbers.

#include "lock.h"

// The names are clang builtins, so they cannot be declared.
#define DEVRT_LIBATOMIC(name) asm("__atomic_" #name)

namespace devrt::atomics {

constexpr u32 kLocks = 256;
MERGED u32 locks[kLocks] asm("__devrt_atomic_locks");

// The lock is taken and dropped within one turn of the loop, so that before sm_70 its holder never
// waits for the spinning lanes of its own warp. `done` is volatile to keep it that way.
template <class Action> INLINE void locked(const void *object, Action action) {
  u32 &word = locks[u64(object) / 16 % kLocks];
  for (volatile bool done = false; !done;) {
    if (try_lock(word)) {
      action();
      unlock(word);
      done = true;
    }
  }
}

OVERRIDABLE void load(u64 size, void *object, void *result, i32) DEVRT_LIBATOMIC(load);
void load(u64 size, void *object, void *result, i32) {
  locked(object, [&] { __builtin_memcpy(result, object, size); });
}

OVERRIDABLE void store(u64 size, void *object, void *value, i32) DEVRT_LIBATOMIC(store);
void store(u64 size, void *object, void *value, i32) {
  locked(object, [&] { __builtin_memcpy(object, value, size); });
}

OVERRIDABLE void exchange(u64 size, u8 *object, u8 *value, u8 *old, i32) DEVRT_LIBATOMIC(exchange);
void exchange(u64 size, u8 *object, u8 *value, u8 *old, i32) {
  locked(object, [&] {
    for (u64 index = 0; index < size; ++index) {
      u8 byte = value[index]; // `old` may be `value`.
      old[index] = object[index];
      object[index] = byte;
    }
  });
}

OVERRIDABLE bool compare_exchange(u64 size, u8 *object, u8 *expected, u8 *value, i32, i32)
    DEVRT_LIBATOMIC(compare_exchange);
bool compare_exchange(u64 size, u8 *object, u8 *expected, u8 *value, i32, i32) {
  bool same = true;
  locked(object, [&] {
    for (u64 index = 0; index < size; ++index)
      same &= object[index] == expected[index];
    __builtin_memcpy(same ? object : expected, same ? value : object, size);
  });
  return same;
}

} // namespace devrt::atomics

#undef DEVRT_LIBATOMIC

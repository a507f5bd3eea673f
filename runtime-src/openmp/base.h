// Integer types and attributes. The runtime includes no system header.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long;
using u64 = unsigned long;

#define ALWAYS_INLINE __attribute__((always_inline))
#define INLINE inline ALWAYS_INLINE
// For rare paths, so that a kernel pays for them with a call, not with registers and link time.
#define OUT_OF_LINE __attribute__((noinline))
// For functions that OpenMPOpt inserts calls to, after unused ones would have been dropped.
#define KEEP __attribute__((used))
// For C and C++ library functions, which a program may define itself.
#define OVERRIDABLE __attribute__((weak))

// Stock clang copies the runtime into each object and makes its variables local. Only those that
// are weak, used and retained still merge at the link.
#define MERGED __attribute__((weak, used, retain))
#define SHARED __attribute__((address_space(3), loader_uninitialized))

namespace devrt {

template <class T> INLINE constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE constexpr T max(T a, T b) { return a < b ? b : a; }

// For a > 0. Cannot overflow.
template <class T> INLINE constexpr T divide_up(T a, T b) { return (a - 1) / b + 1; }

template <class T> INLINE constexpr T align_up(T value, T power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

// The lowest `count` bits, for 1 <= count <= 32.
INLINE constexpr u32 low_bits(u32 count) { return ~0u >> (32 - count); }

// C++ cannot bind a reference to, or copy a struct from, another address space.
template <class T> INLINE T &generic(__attribute__((address_space(3))) T &variable) {
  return *(T *)&variable;
}

} // namespace devrt

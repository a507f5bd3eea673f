// A complex transform of any size, as Stockham passes that any number of threads share.
//
// Each pass reads one buffer and writes the other in sorted order, so there is no reordering step
// and one barrier a pass. The first pass reads through `load` and the last writes through `store`,
// which is how real transforms and the caller's layout cost no copy.

#pragma once

#include "butterfly.h"

namespace fft {

// The threads that share one transform.
struct Team {
  unsigned thread, threads;
  void (*barrier)();

  ALWAYS_INLINE void wait() const {
    if (barrier)
      barrier();
    else if (threads > 1)
      blockBarrier();
  }
};

// Interleaved complex numbers, which need only be aligned as T is. It is a `load` and a `store`.
template <class T> struct Array {
  T *values;

  ALWAYS_INLINE auto operator()(unsigned i) const {
    return Complex<decltype(+*values)>{values[2 * i], values[2 * i + 1]};
  }
  ALWAYS_INLINE void operator()(unsigned i, Complex<T> z) const {
    values[2 * i] = z.re;
    values[2 * i + 1] = z.im;
  }
};

// A butterfly's code grows with the square of a prime radix.
CONSTEXPR bool fitsRegisters(unsigned radix, unsigned most) {
  unsigned rest = radix;
  while (rest > 1 && smallestFactor(rest) <= 13)
    rest /= smallestFactor(rest);
  return rest == 1 && radix <= most;
}

CONSTEXPR unsigned nextRadix(unsigned rest, unsigned most) {
  for (unsigned radix = most; radix > 1; --radix)
    if (rest % radix == 0 && fitsRegisters(radix, most))
      return radix;
  return smallestFactor(rest);
}

// A transform of N points, of which a thread holds at most `Most` at a time.
template <class T, int Sign, unsigned N, unsigned Most> struct Transform {
  // Joins transforms of `Done` points, R at a time. A thread takes a butterfly.
  template <unsigned Done, unsigned R, class Load, class Store>
  static ALWAYS_INLINE void registerPass(Load load, Store store, Team team) {
#pragma nounroll
    for (unsigned j = team.thread; j < N / R; j += team.threads) {
      unsigned k = j % Done;
      Complex<T> v[R];
#pragma unroll
      for (unsigned r = 0; r < R; ++r)
        v[r] = load(j + r * (N / R));
      if constexpr (Done > 1 && R > 1) {
        Complex<T> powers[R];
        powers[1] = root<T, Sign, Done * R>(k);
#pragma unroll
        for (unsigned r = 1; r < R; ++r) {
          if (r > 1)
            powers[r] = powers[r / 2] * powers[r - r / 2];
          v[r] = v[r] * powers[r];
        }
      }
      butterfly<Sign>(v);
#pragma unroll
      for (unsigned r = 0; r < R; ++r)
        store((j - k) * R + k + r * Done, v[r]);
    }
  }

  // The same for a prime that is too large. A thread takes one result, and sums its R terms.
  template <unsigned Done, unsigned R, class Load, class Store>
  static ALWAYS_INLINE void summingPass(Load load, Store store, Team team) {
#pragma nounroll
    for (unsigned i = team.thread; i < N; i += team.threads) {
      unsigned j = i % (N / R), k = j % Done, place = k + i / (N / R) * Done;
      Complex<T> sum = {};
#pragma nounroll
      for (unsigned r = 0; r < R; ++r)
        sum = sum + load(j + r * (N / R)) * root<T, Sign, Done * R>(r * place % (Done * R));
      store((j - k) * R + place, sum);
    }
  }

  template <unsigned Done, unsigned R, class Load, class Store>
  static ALWAYS_INLINE void pass(Load load, Store store, Team team) {
    if constexpr (fitsRegisters(R, Most))
      registerPass<Done, R>(load, store, team);
    else
      summingPass<Done, R>(load, store, team);
    team.wait();
  }

  // Runs the passes from `Done` points on. `next` and `spare` each hold N complex numbers.
  template <unsigned Done = 1, class Load, class Store>
  static ALWAYS_INLINE void run(Load load, Store store, T *next, T *spare, Team team) {
    constexpr unsigned R = nextRadix(N / Done, Most);
    // In place, a lone summing pass would overwrite points that it still needs.
    if constexpr (Done * R == N && (Done > 1 || fitsRegisters(R, Most))) {
      pass<Done, R>(load, store, team);
    } else {
      pass<Done, R>(load, Array<T>{next}, team);
      run<Done * R>(Array<T>{next}, store, spare, next, team);
    }
  }
};

} // namespace fft

// One FFT, chosen by the DB_* macros that `devrt db build` makes of a row of kernel.toml's columns.
//
// The transforms are unnormalized, and may be in place. docs/fft.md has the interface.

#include "passes.h"

namespace fft {
namespace {

using Real = DB_PRECISION;

enum Execution { block, thread };
enum Type { c2c, r2c, c2r };
enum Direction { forward = -1, inverse = 1 };
enum RealMode { normal, folded };

constexpr unsigned N = DB_SIZE;
constexpr int Sign = DB_DIRECTION;
constexpr unsigned Most = DB_ELEMENTS_PER_THREAD ? DB_ELEMENTS_PER_THREAD : 8;

// Relates points k and N/2 - k of a real signal's spectrum to those of its pairs' spectrum.
template <class T> ALWAYS_INLINE Complex<T> fold(Complex<T> a, Complex<T> mirror, unsigned k) {
  Complex<T> b = mirror.conjugate();
  return a + b + (root<T, Sign, N>(k) * (a - b)).timesI(Sign);
}

template <class T> ALWAYS_INLINE void transform(const T *in, T *out, T *work, Team team) {
  using Whole = Transform<T, Sign, N, Most>;
  using Half = Transform<T, Sign, N / 2, Most>;
  Array<const T> input = {in};
  Array<T> output = {out}, pairs = {work + 2 * N};

  if constexpr (DB_TYPE == c2c) {
    Whole::run(input, output, work, work + 2 * N, team);
  } else if constexpr (DB_TYPE == r2c && DB_REAL_MODE == normal) {
    auto load = [=](unsigned i) { return Complex<T>{in[i], 0}; };
    auto store = [=](unsigned k, Complex<T> z) {
      if (k <= N / 2)
        output(k, z);
    };
    Whole::run(load, store, work, work + 2 * N, team);
  } else if constexpr (DB_REAL_MODE == normal) {
    auto load = [=](unsigned k) {
      Complex<T> z = input(k <= N / 2 ? k : N - k);
      return k <= N / 2 ? z : z.conjugate();
    };
    auto store = [=](unsigned i, Complex<T> z) { out[i] = z.re; };
    Whole::run(load, store, work, work + 2 * N, team);
  } else if constexpr (DB_TYPE == r2c) {
    Half::run(input, pairs, work, work + N, team);
#pragma nounroll
    for (unsigned k = team.thread; k <= N / 2; k += team.threads) {
      Complex<T> z = fold(pairs(k % (N / 2)), pairs((N / 2 - k) % (N / 2)), k);
      output(k, {z.re / 2, z.im / 2});
    }
    team.wait();
  } else {
#pragma nounroll
    for (unsigned k = team.thread; k < N / 2; k += team.threads) {
      Complex<T> a = input(k), b = input(N / 2 - k);
      // The first and last points are real, whatever the caller left in their imaginary parts.
      if (k == 0)
        a.im = b.im = 0;
      pairs(k, fold(a, b, k));
    }
    team.wait();
    Half::run(pairs, output, work, work + N, team);
  }
}

} // namespace

#if defined(DEVRT_FUNCTION)
extern "C" DEVICE void DEVRT_FUNCTION(const Real *in, Real *out, Real *work, unsigned index,
                                      unsigned threads, void (*barrier)()) {
  transform(in, out, work, DB_EXEC_OP == block ? Team{index, threads, barrier} : Team{0, 1, {}});
}

#else
namespace {
template <class T> ALWAYS_INLINE T *blockWork(T *work) {
#if defined(SHARED)
  constexpr unsigned MostSharedBytes = 48 << 10;
  if constexpr (4 * N * sizeof(T) <= MostSharedBytes) {
    static SHARED T shared[4 * N];
    return (T *)shared;
  }
#endif
  return work + blockIndex() * (4ul * N);
}
} // namespace

// Transforms `batch` signals that lie end to end. Each goes to one block, or to one thread.
extern "C" KERNEL void DEVRT_ENTRY(const Real *in, Real *out, Real *work, unsigned batch) {
  constexpr unsigned long Spectrum = DB_TYPE == c2c ? 2 * N : 2 * (N / 2 + 1);
  constexpr unsigned long In = DB_TYPE == r2c ? N : Spectrum, Out = DB_TYPE == c2r ? N : Spectrum;
  if constexpr (DB_EXEC_OP == block) {
    for (unsigned long i = blockIndex(); i < batch; i += gridSize())
      transform(in + i * In, out + i * Out, blockWork(work), {threadIndex(), blockSize(), {}});
  } else {
    unsigned long size = blockSize(), first = blockIndex() * size + threadIndex();
    for (unsigned long i = first; i < batch; i += gridSize() * size)
      transform(in + i * In, out + i * Out, work + first * (4 * N), {0, 1, {}});
  }
}
#endif

} // namespace fft

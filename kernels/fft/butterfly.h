// Complex numbers, roots of unity, and transforms small enough for one thread's registers.
//
// Roots are computed and not tabulated. A table would be a little faster, but it needs memory
// traffic and a definition that every compiler can share, and it does not compress.

#pragma once

#include "platform.h"

namespace fft {

template <class T> struct Complex {
  T re, im;

  CONSTEXPR Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  CONSTEXPR Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  CONSTEXPR Complex operator*(Complex z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
  CONSTEXPR Complex conjugate() const { return {re, -im}; }
  CONSTEXPR Complex timesI(int sign) const {
    return sign > 0 ? Complex{-im, re} : Complex{im, -re};
  }
};

CONSTEXPR double factorial(int n) {
  double product = 1;
  while (n > 1)
    product *= n--;
  return product;
}

CONSTEXPR unsigned smallestFactor(unsigned n) {
  for (unsigned factor = 2; factor * factor <= n; ++factor)
    if (n % factor == 0)
      return factor;
  return n;
}

// 1/N! - x^2/(N+2)! + ..., with enough terms for T when |x| <= pi/4.
template <int N, class T> CONSTEXPR T series(T square) {
  constexpr T term = T(1 / factorial(N));
  if constexpr (N + 2 > (sizeof(T) == sizeof(float) ? 10 : 17))
    return term;
  else
    return term - square * series<N + 2>(square);
}

// exp(Sign 2 pi i k / N), for k < N. The angle is reduced in integers, and so exactly.
template <class T, int Sign, unsigned N> CONSTEXPR Complex<T> root(unsigned k) {
  unsigned quarters = (8 * k + N) / (2 * N);
  T angle = T(int(4 * k - quarters * N)) * T(1.57079632679489661923 / N);
  Complex<T> z = {series<0>(angle * angle), angle * series<1>(angle * angle)};
  z = quarters & 1 ? z.timesI(1) : z;
  z = quarters & 2 ? Complex<T>{-z.re, -z.im} : z;
  return Sign > 0 ? z : z.conjugate();
}

// The Nth roots of unity, for indices that are constants once the loops are unrolled.
template <class T, int Sign, unsigned N> struct Roots {
  Complex<T> values[N] = {};

  CONSTEXPR Roots() {
    for (unsigned k = 0; k < N; ++k) {
      Complex<double> z = root<double, Sign, N>(k);
      values[k] = {T(z.re), T(z.im)};
    }
  }

  // IEEE rules keep the compiler from dropping products with 0 and 1 by itself.
  CONSTEXPR Complex<T> rotate(Complex<T> z, unsigned k) const {
    return k == 0 ? z : 4 * k == N ? z.timesI(Sign) : z * values[k];
  }
};

// The DFT of v, in place.
template <int Sign, class T, unsigned N> ALWAYS_INLINE void butterfly(Complex<T> (&v)[N]) {
  constexpr unsigned P = smallestFactor(N), Q = N / P;
  if constexpr (N == 2) {
    Complex<T> sum = v[0] + v[1];
    v[1] = v[0] - v[1];
    v[0] = sum;
  } else if constexpr (Q > 1) {
    // Decimation in time: P transforms of Q points, then Q transforms of P points.
    constexpr Roots<T, Sign, N> roots;
    Complex<T> parts[P][Q];
#pragma unroll
    for (unsigned i = 0; i < N; ++i)
      parts[i % P][i / P] = v[i];
#pragma unroll
    for (unsigned p = 0; p < P; ++p)
      butterfly<Sign>(parts[p]);
#pragma unroll
    for (unsigned q = 0; q < Q; ++q) {
      Complex<T> column[P];
#pragma unroll
      for (unsigned p = 0; p < P; ++p)
        column[p] = roots.rotate(parts[p][q], p * q);
      butterfly<Sign>(column);
#pragma unroll
      for (unsigned p = 0; p < P; ++p)
        v[q + Q * p] = column[p];
    }
  } else if constexpr (N > 2) {
    // An odd prime. Points n and N - n share a cosine and a sine, as do results k and N - k.
    constexpr Roots<T, Sign, N> roots;
    Complex<T> first = v[0], sums[N / 2], differences[N / 2];
#pragma unroll
    for (unsigned n = 1; n <= N / 2; ++n) {
      sums[n - 1] = v[n] + v[N - n];
      differences[n - 1] = v[n] - v[N - n];
      v[0] = v[0] + sums[n - 1];
    }
#pragma unroll
    for (unsigned k = 1; k <= N / 2; ++k) {
      Complex<T> even = first, odd = {};
#pragma unroll
      for (unsigned n = 1; n <= N / 2; ++n) {
        Complex<T> w = roots.values[n * k % N], a = sums[n - 1], b = differences[n - 1];
        even = even + Complex<T>{a.re * w.re, a.im * w.re};
        odd = odd + Complex<T>{b.re * w.im, b.im * w.im};
      }
      v[k] = even + odd.timesI(1);
      v[N - k] = even - odd.timesI(1);
    }
  }
}

} // namespace fft

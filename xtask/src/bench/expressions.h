// Expression templates and a generic loop, in the manner of C++ portability layers.
#pragma once
#include <math.h>

template <int Shift> struct Load {
  static double at(const double *x, int i, int n) { return x[(i + Shift) % n]; }
};

template <class Operation, class Left, class Right> struct Node {
  static double at(const double *x, int i, int n) {
    return Operation{}(Left::at(x, i, n), Right::at(x, i, n));
  }
};

struct Add {
  double operator()(double a, double b) const { return a + b; }
};
struct Multiply {
  double operator()(double a, double b) const { return a * b; }
};
struct Hypot {
  double operator()(double a, double b) const { return sqrt(a * a + b * b); }
};
struct Decay {
  double operator()(double a, double b) const { return exp(-a) * b; }
};

template <class Body> double sum_over(const double *x, int n, Body body) {
  double sum = 0;
#pragma omp target teams distribute parallel for map(to : x[0 : n]) reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += body(x, i);
  return sum;
}

template <class Expression> int is_wrong(const double *x, double *, int n) {
  auto body = [n](const double *data, int i) { return Expression::at(data, i, n); };
  double got = sum_over(x, n, body), want = 0;
  for (int i = 0; i < n; i++)
    want += body(x, i);
  return !(fabs(got - want) <= 1e-9 * fabs(want));
}

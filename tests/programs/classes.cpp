// new and delete, virtual calls and lambdas.
#include "check.h"

#pragma omp begin declare target
struct Shape {
  virtual ~Shape() {}
  virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side; }
};
struct alignas(128) Wide {
  int value = 3;
};
#pragma omp end declare target

int main() {
  int sum = 0;
  auto weigh = [factor = 2](int value) { return factor * value; };
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 40; i++) {
    Shape *volatile shape = new Square(i);
    Wide *volatile wide = new Wide[2];
    sum += weigh(shape->area()) + wide[1].value + long(wide) % 128;
    delete[] wide;
    delete shape;
  }
  CHECK_EQ(sum, 2 * 20540 + 120);
  return finish();
}

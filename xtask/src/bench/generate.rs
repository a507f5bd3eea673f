//! Writes self-checking OpenMP offload programs of chosen sizes and shapes.
//!
//! Every kernel is different, so that no cache or merge can make a program look smaller than it is.
//! Each is compared with the same loop on the host, and the program exits 1 if any differs. The
//! output depends on the shape alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fastrand::Rng;

/// Comes before a constant that can be changed to edit one kernel. It is twice in each kernel's
/// function, in the kernel and in its reference loop.
pub const EDIT_MARK: &str = "/*edit*/ ";

/// A kind and size of program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// Maps and reductions. Each file calls a device function of the next.
    Kernels {
        /// The number of files, besides the main one.
        files: usize,
        /// The number of kernels in each.
        each: usize,
    },
    /// This many C++ files of five kernels, made by expression templates from a shared header.
    Templates(usize),
    /// One kernel of this many statements.
    HugeKernel(usize),
    /// Kernels in four files that all call one large function.
    SharedCallee {
        /// The number of kernels in each file.
        each: usize,
        /// The length of the function.
        statements: usize,
    },
    /// This many files of one device function, which 20 kernels call between them.
    Objects(usize),
}

impl Shape {
    /// Writes the program into `dir`, and returns its sources. The first has a kernel.
    pub fn write(self, dir: &Path) -> Result<Vec<PathBuf>> {
        let random = &mut Rng::with_seed(1);
        let mut extension = "c";
        // Files that define `fileN` for main to call, and files of device functions alone.
        let (checked, others): (Vec<_>, Vec<_>) = match self {
            Self::Kernels { files, each } => {
                ((0..files).map(|index| ring_file(random, index, files, each)).collect(), vec![])
            }
            Self::Templates(files) => {
                extension = "cpp";
                fs::write(dir.join("expressions.h"), include_str!("expressions.h"))?;
                ((0..files).map(|index| template_file(random, index)).collect(), vec![])
            }
            Self::HugeKernel(statements) => {
                let body = format!("static inline {}", long_function(random, statements));
                let file = checked_file(0, &on_device(&body), [kernel(random, "large(x, i, n)")]);
                (vec![file], vec![])
            }
            Self::SharedCallee { each, statements } => {
                let callee = MATH.to_owned() + &on_device(&long_function(random, statements));
                ((0..4).map(|index| caller_file(random, index, each)).collect(), vec![callee])
            }
            Self::Objects(count) => {
                let function = |n| format!("double term{n}(double a) {{ return a * {n} + 1; }}\n");
                let functions = (0..count).map(|n| on_device(&function(n))).collect();
                (vec![terms_file(random, count)], functions)
            }
        };
        let main = main_file(checked.len());
        let texts = checked.iter().chain(&others).chain([&main]);
        let write = |(index, text)| {
            let path = dir.join(format!("file{index}.{extension}"));
            fs::write(&path, text)?;
            Ok(path)
        };
        texts.enumerate().map(write).collect()
    }
}

const MATH: &str = "#include <math.h>\n";

/// Loops that add `VALUE` into `got` for each `i`. Half of all kernels are maps.
const LOOPS: [&str; 4] = [MAP, MAP, REDUCE, NESTED];

const MAP: &str = "
#pragma omp target teams distribute parallel for map(to: x[0:n]) map(from: y[0:n])
  for (int i = 0; i < n; i++) y[i] = VALUE;
  for (int i = 0; i < n; i++) got += y[i];";

const REDUCE: &str = "
#pragma omp target teams distribute parallel for map(to: x[0:n]) reduction(+: got)
  for (int i = 0; i < n; i++) got += VALUE;";

const NESTED: &str = "
#pragma omp target teams distribute map(to: x[0:n]) map(from: y[0:n / 64])
  for (int row = 0; row < n / 64; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+: sum)
    for (int i = row * 64; i < row * 64 + 64; i++) sum += VALUE;
    y[row] = sum;
  }
  for (int row = 0; row < n / 64; row++) got += y[row];";

/// A positive expression of `x`, `i` and `n`, which may call the two-argument `helper`.
fn expression(random: &mut Rng, depth: u32, helper: &str) -> String {
    if depth == 0 {
        return match random.u8(..3) {
            0 => "x[i]".into(),
            1 => format!("x[(i + {}) % n]", random.u8(1..100)),
            _ => format!("{:.3}", 0.1 + 1.9 * random.f64()),
        };
    }
    let [left, right] = [(); 2].map(|()| expression(random, depth - 1, helper));
    match random.u8(..9) {
        0..3 => format!("({left} + {right})"),
        3..6 => format!("({left} * {right})"),
        6 => format!("sqrt({left} + {right})"),
        7 => format!("exp(-{left}) * {right}"),
        _ => format!("{helper}({left}, {right})"),
    }
}

/// The body of a function that sums `value` on the device and on the host, and is 1 if they differ.
fn kernel(random: &mut Rng, value: &str) -> String {
    let value = format!("{EDIT_MARK}1.0 + {value}");
    let device = LOOPS[random.usize(..LOOPS.len())].replace("VALUE", &value);
    format!(
        "  double got = 0, want = 0;{device}
  for (int i = 0; i < n; i++) want += {value};
  return !(fabs(got - want) <= 1e-9 * fabs(want));"
    )
}

/// A file whose function `fileN` counts the wrong ones among `bodies`.
fn checked_file(index: usize, prelude: &str, bodies: impl IntoIterator<Item = String>) -> String {
    const PARAMETERS: &str = "(const double *x, double *y, int n)";
    let mut text = format!("{MATH}{prelude}");
    let mut calls = String::from("0");
    for (number, body) in bodies.into_iter().enumerate() {
        text += &format!("\nstatic int kernel{number}{PARAMETERS} {{\n{body}\n}}\n");
        calls += &format!(" + kernel{number}(x, y, n)");
    }
    text + &format!("\nint file{index}{PARAMETERS} {{ return {calls}; }}\n")
}

fn on_device(code: &str) -> String {
    format!("#pragma omp declare target\n{code}#pragma omp end declare target\n")
}

fn ring_file(random: &mut Rng, index: usize, files: usize, each: usize) -> String {
    let helper = format!("blend{}", (index + 1) % files);
    let divisor = index + 2;
    let functions = format!(
        "double {helper}(double, double);
double blend{index}(double a, double b) {{ return a > b ? a - b / {divisor} : a + b; }}\n"
    );
    let bodies = (0..each).map(|_| {
        let value = expression(random, 3, &helper);
        kernel(random, &value)
    });
    checked_file(index, &on_device(&functions), bodies)
}

fn template_file(random: &mut Rng, index: usize) -> String {
    fn node(random: &mut Rng, depth: u32) -> String {
        if depth == 0 {
            return format!("Load<{}>", random.u8(..100));
        }
        let operation = ["Add", "Multiply", "Hypot", "Decay"][random.usize(..4)];
        format!("Node<{operation}, {}, {}>", node(random, depth - 1), node(random, depth - 1))
    }
    // The last kernel is the same instance in every file, as a library's would be.
    let mut types: Vec<_> = (0..4).map(|_| node(random, 3)).collect();
    types.push("Load<0>".into());
    let bodies = types.iter().map(|of| format!("  return is_wrong<{of}>(x, y, n);"));
    checked_file(index, "#include \"expressions.h\"\n", bodies)
}

/// `double large(x, i, n)`, whose statements depend on each other.
fn long_function(random: &mut Rng, statements: usize) -> String {
    let step = |_| format!("  sum = sum * 0.5 + {};\n", expression(random, 2, "fmax"));
    let steps: String = (0..statements).map(step).collect();
    format!(
        "double large(const double *x, int i, int n) {{\n  double sum = 0;\n{steps}  return sum;\n}}\n"
    )
}

fn caller_file(random: &mut Rng, index: usize, each: usize) -> String {
    let bodies = (0..each).map(|_| {
        let value = format!("large(x, i, n) * {}", expression(random, 1, "fmax"));
        kernel(random, &value)
    });
    checked_file(index, &on_device("double large(const double *, int, int);\n"), bodies)
}

fn terms_file(random: &mut Rng, count: usize) -> String {
    let declarations: String = (0..count).map(|n| format!("double term{n}(double);\n")).collect();
    let bodies = (0..count.min(20)).map(|first| {
        let terms: Vec<_> = (first..count).step_by(20).map(|n| format!("term{n}(x[i])")).collect();
        kernel(random, &terms.join(" + "))
    });
    checked_file(0, &on_device(&declarations), bodies)
}

fn main_file(files: usize) -> String {
    let declarations: String =
        (0..files).map(|n| format!("int file{n}(const double *, double *, int);\n")).collect();
    let calls: String = (0..files).map(|n| format!("  wrong += file{n}(x, y, N);\n")).collect();
    format!(
        r#"#include <stdio.h>
#ifndef N
#define N 4096
#endif
{declarations}
int main(void) {{
  static double x[N], y[N];
  for (int i = 0; i < N; i++) x[i] = (i % 97) / 97.0;
  int wrong = 0;
{calls}  printf("%d kernels wrong\n", wrong);
  return wrong != 0;
}}
"#
    )
}

//! Builds self-checking programs in every way, and runs them on the simulated GPU: those of
//! `tests/programs`, and a small one of each shape that the benchmark generates.

use xtask::bench::generate::Shape;
use xtask::programs::{self, Program, ROUTES};

use crate::harness::{Case, Suite};

const SHAPES: [(&str, Shape); 5] = [
    ("kernels", Shape::Kernels { files: 2, each: 6 }),
    ("templates", Shape::Templates(2)),
    ("huge_kernel", Shape::HugeKernel(30)),
    ("shared_callee", Shape::SharedCallee { each: 2, statements: 100 }),
    ("objects", Shape::Objects(4)),
];

pub(crate) fn tests(suite: &mut Suite) {
    for program in programs::all().unwrap() {
        for (route, route_flags) in ROUTES {
            for level in ["O0", "O2"] {
                let name = format!("{}::{route}::{level}", program.name);
                let (program, flags) =
                    (program.clone(), format!("-{level} {}", route_flags.join(" ")));
                suite.each(&name, move |t| run(t, &program, &flags));
            }
        }
    }
    for (name, shape) in SHAPES {
        suite.each(&format!("generated::{name}"), move |t| {
            let is_cxx = programs::is_cxx(&shape.write(&t.path("")).unwrap()[0]);
            let driver = if is_cxx { "clang++" } else { "clang" };
            t.ok(&format!("devrt {driver} -O3 $NV -DN=256 file* -lm -o app"));
            t.on_gpu("./app").prints("0 kernels wrong");
        });
    }
}

fn run(t: &Case, program: &Program, flags: &str) {
    let arguments = shlex::try_join(program.arguments.iter().map(String::as_str)).unwrap();
    t.ok(&format!("devrt {} $NV {flags} {arguments} -o app", program.driver));
    let printed = t.on_gpu("./app").stdout;
    if let Some(expected) = &program.stdout {
        assert_eq!(sorted_lines(&printed), sorted_lines(expected));
    }
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

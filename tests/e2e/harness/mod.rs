//! Registers tests by name, and gives each a folder and a shell.
//!
//! A test is a few shell commands with expectations. It runs for one clang major, which is what
//! `clang`, `ld.lld` and the `llvm-*` tools mean on its `PATH`; `clang-16`, `clang-19` and
//! `clang-22` are there too. [`variables`] lists the rest of the vocabulary, such as `$NV` and
//! `$F`.
//!
//! Nothing of the user's environment gets in. Tests share a store and a link cache, which start
//! each run empty. A failing test prints its commands with their output, and leaves its folder
//! under `target/devrt/tests`.

mod case;
mod layout;
mod run;
mod shared;
mod variables;

use std::cell::RefCell;
use std::fs::{self, File};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use xtask::toolchain::{NEWEST, supported};

pub(crate) use case::Case;
pub(crate) use layout::Layout;
pub(crate) use run::Run;

/// The tests of one topic.
pub(crate) struct Suite {
    topic: &'static str,
    trials: Vec<Trial>,
}

impl Suite {
    /// Adds a test that runs under each supported clang.
    pub(crate) fn each(&mut self, name: &str, body: impl Fn(&Case) + Clone + Send + 'static) {
        for major in supported() {
            self.under(major, name, body.clone());
        }
    }

    /// Adds a test of something that does not depend on the compiler.
    pub(crate) fn once(&mut self, name: &str, body: impl Fn(&Case) + Send + 'static) {
        self.under(NEWEST, name, body);
    }

    /// Adds a test that runs under one clang.
    pub(crate) fn under(&mut self, major: u32, name: &str, body: impl Fn(&Case) + Send + 'static) {
        let name = format!("{}::{name}::clang{major}", self.topic);
        let folder = name.replace("::", ".");
        self.trials.push(Trial::ignorable_test(name, move || run_case(major, &folder, body)));
    }
}

/// A topic's name, and the function that adds its tests.
pub(crate) type Topic = (&'static str, fn(&mut Suite));

/// Builds the product, then runs the tests that the command line selects.
pub(crate) fn main(topics: &[Topic]) -> ExitCode {
    let arguments = Arguments::from_args();
    let mut suite = Suite { topic: "", trials: Vec::new() };
    for (topic, add_tests) in topics {
        suite.topic = topic;
        add_tests(&mut suite);
    }
    let _lock = match (!arguments.list).then(prepare).transpose() {
        Ok(lock) => lock,
        Err(error) => {
            eprintln!("error: {error:#}");
            return ExitCode::FAILURE;
        }
    };
    // A failure is reported with its test's transcript, not as it happens.
    panic::set_hook(Box::new(|info| PANIC.set(info.to_string())));
    let conclusion = libtest_mimic::run(&arguments, suite.trials);
    let mut skipped = SKIPPED.lock().unwrap();
    skipped.sort();
    for same in skipped.chunk_by(String::eq) {
        eprintln!("warning: {} TESTS WERE SKIPPED, as they need {}", same.len(), same[0]);
    }
    conclusion.exit_code()
}

thread_local!(static PANIC: RefCell<String> = RefCell::default());

/// The message and place of this thread's latest panic.
pub(crate) fn last_panic() -> String {
    PANIC.take()
}

/// What each skipped test lacked.
static SKIPPED: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The panic payload of a test that cannot run here.
struct Lacks(String);

/// Unwraps something that this machine may lack, or skips the test. In CI, it fails instead.
fn need<T>(found: Option<T>, what: &str) -> T {
    found.unwrap_or_else(|| panic::resume_unwind(Box::new(Lacks(what.to_owned()))))
}

/// The folder for everything that a run writes.
fn scratch() -> PathBuf {
    xtask::paths::output("tests")
}

/// Returns a lock that keeps a second run from emptying the folder under this one.
fn prepare() -> anyhow::Result<File> {
    anyhow::ensure!(
        !scratch().to_string_lossy().contains(char::is_whitespace),
        "the tests split variables into words, so the checkout's path must have no spaces"
    );
    xtask::build::run()?;
    xtask::sim::Simulator::build()?;
    let lock = File::create(scratch().with_extension("lock"))?;
    lock.lock()?;
    if scratch().exists() {
        fs::remove_dir_all(scratch())?;
    }
    Ok(lock)
}

fn run_case(major: u32, folder: &str, body: impl Fn(&Case)) -> Result<Completion, Failed> {
    let case = Case::new(major, scratch().join(folder));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        body(&case);
        case.left_no_temporaries();
    }));
    match outcome.map_err(|payload| payload.downcast::<Lacks>()) {
        Ok(()) => {
            fs::remove_dir_all(case.path(""))?;
            Ok(Completion::Completed)
        }
        Err(Ok(lacks)) if xtask::in_ci() => Err(format!("needs {}", lacks.0).into()),
        Err(Ok(lacks)) => {
            SKIPPED.lock().unwrap().push(lacks.0.clone());
            Ok(Completion::ignored_with(format!("needs {}", lacks.0)))
        }
        Err(Err(_)) => Err(format!("{}{}", case.transcript(), last_panic()).into()),
    }
}

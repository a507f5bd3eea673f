//! One test's folder and shell.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use xtask::paths;

use super::{Run, shared, variables};

/// Long enough for any command on a loaded machine; it only turns a hang into a failure.
const TIME_LIMIT: &str = "300";

/// What a test body works with.
pub(crate) struct Case {
    /// The major version of `clang`.
    pub(crate) major: u32,
    dir: PathBuf,
    /// Whether a script has named the stand-in toolkit.
    simulated: Cell<bool>,
    exports: RefCell<BTreeMap<String, String>>,
    transcript: RefCell<String>,
}

impl Case {
    pub(super) fn new(major: u32, dir: PathBuf) -> Self {
        fs::create_dir_all(dir.join("tmp")).unwrap();
        let transcript = format!("in {}\n", dir.display()).into();
        Self { major, dir, simulated: false.into(), exports: RefCell::default(), transcript }
    }

    /// Runs a script, which stops at its first failing command.
    pub(crate) fn sh(&self, script: &str) -> Run {
        if ["$NV", "$SIM", "$SPY"].iter().any(|name| script.contains(name)) {
            self.simulated.set(true);
        }
        let mut environment = variables::base(self.major, &self.dir, self.simulated.get());
        environment.extend(variables::named_in(script, self.major));
        environment.extend(self.exports.borrow().clone());
        let output = Command::new("timeout")
            .args(["--kill-after=5", TIME_LIMIT, "bash", "-euo", "pipefail", "-c", script])
            .current_dir(&self.dir)
            .env_clear()
            .envs(&environment)
            .stdin(Stdio::null())
            .output()
            .expect("coreutils and bash are installed");
        let run = Run::from(output);
        *self.transcript.borrow_mut() += &format!("$ {script}\n{run}");
        let quoted = |value| shlex::try_quote(value).unwrap();
        let exports = environment.iter().map(|(k, v)| format!("export {k}={}\n", quoted(v)));
        self.write("last-environment.sh", exports.collect::<String>());
        run
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, script: &str) -> Run {
        self.sh(script).exits(0)
    }

    /// Runs a program with the simulated GPU in place of the CUDA driver. It must succeed.
    #[track_caller]
    pub(crate) fn on_gpu(&self, command: &str) -> Run {
        self.ok(&format!("LD_LIBRARY_PATH=$DRIVER {command}"))
    }

    /// Runs a command that writes `app`, and that devrt must refuse with one of these codes.
    #[track_caller]
    pub(crate) fn refused(&self, command: &str, codes: &[&str]) -> Run {
        let run = self.sh(command).exits(1).has_code(codes);
        assert!(!self.path("app").exists(), "a refused command left its output behind");
        run
    }

    /// Sets a variable for the rest of the test. The shell expands `value`.
    pub(crate) fn export(&self, name: &str, value: &str) {
        let value = self.ok(&format!("printf %s \"{value}\"")).stdout;
        self.exports.borrow_mut().insert(name.to_owned(), value);
    }

    /// Puts `name.o` here for each name, compiled by devrt from `fixtures/link` with `-O2 $NV`.
    ///
    /// `pick100`, `pick200` and `weak300` are `pick.c` with that return value.
    pub(crate) fn objects(&self, names: &str) {
        self.objects_by("devrt clang -O2 $NV", names);
    }

    /// As [`Case::objects`], with another compiler command. Each is compiled once in a run.
    pub(crate) fn objects_by(&self, compiler: &str, names: &str) {
        for name in names.split_whitespace() {
            let source = match name.split_at_checked(4).filter(|(_, n)| n.parse::<u32>().is_ok()) {
                Some(("pick", value)) => format!("-DVALUE={value} $F/link/pick.c"),
                Some(("weak", value)) => format!("-DVALUE={value} -DWEAK $F/link/pick.c"),
                _ => format!("$F/link/{name}.c"),
            };
            let script = format!("{compiler} -fPIC -c {source} -o {name}.o");
            *self.transcript.borrow_mut() += &format!("$ {script}\n");
            let object = format!("{name}.o");
            fs::copy(shared::made_by(self.major, &script).join(&object), self.path(&object))
                .unwrap();
        }
    }

    /// Cuts the GPU images out of a linked file, and returns the names of the files they are in.
    ///
    /// An image is found by its ELF header, and not through devrt, so that other tools can judge
    /// it. Each file runs on to the end of the binary, which ELF readers do not mind.
    pub(crate) fn images(&self, binary: &str) -> Vec<String> {
        const MACHINES: [[u8; 2]; 2] = [[190, 0], [224, 0]]; // EM_CUDA, EM_AMDGPU
        let bytes = self.read(binary);
        let starts = memchr::memmem::find_iter(&bytes, b"\x7fELF\x02\x01");
        let images = starts.filter(|at| MACHINES.iter().any(|m| bytes[at + 18..].starts_with(m)));
        let save = |(index, at)| {
            let name = format!("{binary}.image{index}");
            self.write(&name, &bytes[at..]);
            name
        };
        images.enumerate().map(save).collect()
    }

    /// The one GPU image of a linked file; see [`Case::images`].
    #[track_caller]
    pub(crate) fn image(&self, binary: &str) -> String {
        let mut images = self.images(binary);
        assert_eq!(images.len(), 1, "{binary} should hold one image");
        images.remove(0)
    }

    /// The full version of a clang, such as `19.1.7`.
    pub(crate) fn version(&self, major: u32) -> String {
        variables::version(major)
    }

    /// A supported major that this test does not run under.
    pub(crate) fn other_major(&self) -> u32 {
        xtask::toolchain::supported().find(|&major| major != self.major).unwrap()
    }

    /// The full path of a file in this test's folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    #[track_caller]
    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(super) fn left_no_temporaries(&self) {
        let left = paths::entries(&self.path("tmp"));
        assert!(left.is_empty(), "temporary files were left behind: {left:?}");
    }

    pub(super) fn transcript(&self) -> String {
        self.transcript.borrow().clone()
    }
}

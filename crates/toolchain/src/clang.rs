//! A clang installation.

use crate::files;
use crate::key::Key;
use crate::{memo, places, process};
use devrt_abi::release::{RELEASES, Release};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::compiler::Compiler;
use devrt_target::{Isa, Target};
use serde::{Deserialize, Serialize};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A clang of a major that devrt links for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clang {
    /// Its vendor and version.
    pub compiler: Compiler,
    /// The real executable, behind any script or ccache link.
    pub executable: PathBuf,
}

impl Clang {
    /// Finds `program`, and learns what it is.
    pub fn identify(program: &Path) -> Result<Self> {
        let path = process::find(program)?;
        // Behind a ccache link, the compiler can change while the link does not.
        let is_the_compiler = |clang: &Self| files::same(&path, &clang.executable);
        memo::recall(&path, || Self::ask(&program.to_string_lossy(), &path), is_the_compiler)
    }

    /// The compiler that is `named`, by path, name or major; or else the one on `PATH` for code
    /// from LLVM `major`.
    ///
    /// Code from a supported major needs that one, and any other the oldest that can read it. With
    /// no major, `clang` is taken if devrt supports it, and otherwise the newest `clang-N`.
    pub fn choose(named: Option<&Path>, major: Option<u64>) -> Result<Self> {
        match named {
            Some(major) if major.to_str().is_some_and(is_number) => {
                return Self::identify(format!("clang-{}", major.display()).as_ref());
            }
            Some(program) => return Self::identify(program),
            None => {}
        }
        let newest = Release::newest().major;
        let mut majors: Vec<u64> = RELEASES.iter().map(|release| release.major).collect();
        match major.map(|major| major.min(newest)) {
            Some(major) if majors.contains(&major) => majors = vec![major],
            Some(major) => majors.retain(|&supported| supported > major),
            None => majors.reverse(),
        }
        let mut names: Vec<String> = majors.iter().map(|major| format!("clang-{major}")).collect();
        names.insert(if major.is_some() { names.len() } else { 0 }, "clang".to_owned());
        let mut found = names.iter().filter_map(|name| Self::identify(name.as_ref()).ok());
        found.find(|clang| majors.contains(&clang.compiler.major())).ok_or_else(|| {
            let majors: Vec<String> = majors.iter().map(u64::to_string).collect();
            Diagnostic::new(
                Code::MissingTool,
                format!("there is no clang {} on PATH", majors.join(" or ")),
            )
            .help("name the compiler with --clang; `devrt doctor` says how to install one")
            .into()
        })
    }

    fn ask(name: &str, path: &Path) -> Result<Self> {
        let output = process::run(Command::new(path).arg("--version"), "to print its version")?;
        let text = String::from_utf8_lossy(&output.stdout);
        let compiler = text.lines().find_map(Compiler::parse).ok_or_else(|| {
            let first = text.lines().next().unwrap_or_default();
            Diagnostic::new(
                Code::UnsupportedCompiler,
                format!("{name} is not clang: it calls itself {first:?}"),
            )
        })?;
        Release::of(name, &compiler)?;
        let folder = text.lines().find_map(|line| line.strip_prefix("InstalledDir: "));
        let installed =
            folder.and_then(|folder| Path::new(folder).join("clang").canonicalize().ok());
        Ok(Self { compiler, executable: installed.unwrap_or_else(|| path.to_owned()) })
    }

    /// Every clang driver on `PATH` and in the usual folders, once each, whatever its major.
    pub fn programs() -> Vec<PathBuf> {
        let mut folders = places::list("PATH");
        folders.extend(places::variable("CONDA_PREFIX").map(|prefix| prefix.join("bin")));
        let mut packaged = files::children(Path::new("/usr/lib"));
        packaged.retain(|folder| files::name(folder).starts_with("llvm"));
        folders.extend(packaged.iter().map(|prefix| prefix.join("bin")));
        folders.push("/opt/rocm/llvm/bin".into());

        let is_driver = |path: &PathBuf| {
            let suffix = files::name(path).strip_prefix("clang");
            suffix.is_some_and(|it| it.is_empty() || it.strip_prefix('-').is_some_and(is_number))
        };
        let mut seen = std::collections::HashSet::new();
        let programs = folders.iter().flat_map(|folder| files::children(folder)).filter(is_driver);
        programs.filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real))).collect()
    }

    /// What devrt knows about its major.
    pub fn release(&self) -> Result<&'static Release> {
        Ok(Release::of(&self.executable.to_string_lossy(), &self.compiler)?)
    }

    /// A hash that changes when it is upgraded.
    pub fn fingerprint(&self) -> Key {
        Key::of(self.compiler.to_string()).and_tool(&self.executable)
    }

    /// The folder above its `bin`.
    pub fn prefix(&self) -> &Path {
        self.executable.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    /// One of LLVM's other programs, from the same installation.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let beside = self.executable.with_file_name(name);
        if beside.is_file() {
            Ok(beside)
        } else {
            process::find(format!("{name}-{}", self.compiler.major()).as_ref())
        }
    }

    /// A command that runs it unaffected by configuration files and by variables such as `CPATH`.
    pub fn pristine_command(&self) -> Command {
        let mut command = Command::new(&self.executable);
        let kept =
            ["PATH", "LD_LIBRARY_PATH", "TMPDIR"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env("SOURCE_DATE_EPOCH", "0");
        command.arg("--no-default-config");
        process::tune_heap(&mut command);
        command
    }

    /// The targets of an instruction set that it can compile for.
    pub fn targets(&self, isa: Isa) -> Result<Vec<Target>> {
        // Its refusal of a name lists what the front end accepts, which is less than the back end
        // does.
        let mut command = Command::new(&self.executable);
        command.args(["-cc1", "-triple", isa.triple(), "-target-cpu", "none", "-xc", "/dev/null"]);
        let text = process::messages(&process::output(&mut command)?);
        let targets = devrt_target::split_list(&text).filter_map(|name| name.parse().ok());
        Ok(targets.filter(|target: &Target| target.isa() == isa).collect())
    }

    /// Whether a program's name is that of a clang, such as `clang++-22` or `amdclang`.
    pub fn is_named_like_one(program: &Path) -> bool {
        files::name(program).contains("clang")
    }
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

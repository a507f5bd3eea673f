//! The refusals of a file for where it comes from: another compiler, a newer LLVM or another
//! target.

mod evidence;

pub use evidence::{Evidence, has_private_runtime};

use evidence::PRODUCER_STRING;

use crate::release::Release;
use devrt_diagnostic::{Code, Diagnostic, count, list};
use devrt_format::compiler::Compiler;
use devrt_format::kernel;
use devrt_target::Target;
use std::fmt;

/// What a file is to the link, for the wording of a refusal.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// The program's own code, with this many kernels.
    Code(usize),
    /// A runtime or device library.
    Runtime,
    /// Machine code with a runtime inside it.
    Embedder,
}

impl Subject {
    /// The program's own code, with these host entries.
    pub fn code(entries: &[String]) -> Self {
        Self::Code(entries.iter().filter(|name| kernel::Name::parse(name).is_some()).count())
    }
}

/// Refuses `file` if any clue excludes the compiler that links.
pub fn check_compiler(
    file: &str,
    subject: Subject,
    clues: &[Evidence],
    linking: &Compiler,
) -> Result<(), Diagnostic> {
    let Some(clue) = clues.iter().find(|clue| !clue.allows(linking)) else { return Ok(()) };
    let major = linking.major();
    if *clue.majors.start() > Release::newest().major && clue.source == PRODUCER_STRING {
        return Err(too_new(file, &clue.to_string().replace("clang", "LLVM"), &linking.version));
    }
    let (verb, consequence) = match subject {
        Subject::Code(0) => {
            ("was compiled by", "its device code assumes another runtime ABI".to_owned())
        }
        Subject::Code(kernels) => (
            "was compiled by",
            format!(
                "its {} would not be registered or run correctly, and the program would abort at the first launch or compute wrong numbers",
                count(kernels, "kernel")
            ),
        ),
        Subject::Runtime => (
            "was compiled by",
            "kernels would call it with arguments and data that it does not expect".to_owned(),
        ),
        Subject::Embedder => (
            "has inside it a device runtime from",
            "its kernels call that runtime with arguments and data that it does not expect"
                .to_owned(),
        ),
    };
    let message = format!("{file} {verb} {clue}, but this link uses {linking}");
    let mut refusal = Diagnostic::new(Code::CompilerMismatch, message).note(consequence);
    if clue.compiler.is_none() {
        refusal = refusal.note(format!("the version is inferred from {}", clue.source));
    }
    let alternative = crate::release::RELEASES
        .iter()
        .find(|release| release.major != major && clue.majors.contains(&release.major))
        .filter(|_| !matches!(subject, Subject::Embedder))
        .map(|release| format!(", or link with `devrt clang-{}`", release.major));
    Err(refusal.help(format!(
        "rebuild {} with clang {major}{}",
        outer_file(file),
        alternative.unwrap_or_default()
    )))
}

/// The refusal of bitcode that `producer` wrote and LLVM `reader` cannot read.
pub fn too_new(file: &str, producer: &str, reader: impl fmt::Display) -> Diagnostic {
    let message =
        format!("{file} holds bitcode from {producer}, which is too new for LLVM {reader} to read");
    Diagnostic::new(Code::BitcodeTooNew, message)
        .note("none of its device code could be linked")
        .help(format!("rebuild {} with clang {reader}", outer_file(file)))
}

/// The refusal of a runtime or library that has none of its `built` targets serve `target`.
pub fn wrong_target(file: &str, built: &[String], target: Target) -> Diagnostic {
    let message = format!("{file} was built for {}, but this link is for {target}", list(built));
    Diagnostic::new(Code::WrongTarget, message)
        .note("it may use instructions that the GPU lacks, or miss what the GPU requires")
        .help(format!("build it with `devrt build --arch {target}`"))
}

/// The refusal of a finished binary that has kernels, and was linked as if it had none.
pub fn no_image(file: &str) -> Diagnostic {
    Diagnostic::new(
        Code::MissingImage,
        format!("{file} launches kernels, but holds no device image"),
    )
    .note("it would crash or run on the host at its first launch")
    .help("link it with the offload flags, through devrt")
}

/// `libsolver.a` of `libsolver.a(cg.o)`: what the user would rebuild.
fn outer_file(file: &str) -> &str {
    file.strip_suffix(')')
        .and_then(|file| file.rsplit_once('('))
        .map_or(file, |(archive, _)| archive)
}

#[cfg(test)]
mod tests {
    use super::*;
    use devrt_format::host::{EntryFormat, HostFile};

    fn compiler(line: &str) -> Compiler {
        Compiler::parse(line).unwrap()
    }

    #[test]
    fn only_the_major_and_the_fork_matter() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut random = || {
            let vendor = rng.choice(["", "Debian ", "Ubuntu ", "AMD "]).unwrap();
            compiler(&format!("{vendor}clang version {}.1.{}git (x)", rng.u8(18..24), rng.u8(..9)))
        };
        for _ in 0..1000 {
            let (made, linking) = (random(), random());
            let fits = made.major() == linking.major()
                && (made.vendor != "AMD" || linking.vendor == "AMD");
            let clues = [Evidence::stated(made, "its .comment")];
            assert_eq!(check_compiler("a.o", Subject::Code(1), &clues, &linking).is_ok(), fits);
        }
    }

    #[test]
    fn an_inferred_verdict_says_so() {
        let file = HostFile { entry_formats: vec![EntryFormat::Short], ..HostFile::default() };
        let linking = compiler("Debian clang version 22.1.8");
        let clues = Evidence::of_object(&file, Some(&linking));
        let refusal =
            check_compiler("libs.a(cg.o)", Subject::Code(3), &clues, &linking).unwrap_err();
        assert_eq!(
            refusal.message,
            "libs.a(cg.o) was compiled by clang 19 or earlier, but this link uses clang 22.1.8"
        );
        assert!(refusal.notes[1].contains("inferred from its entries in omp_offloading_entries"));
        assert_eq!(
            refusal.help.unwrap(),
            "rebuild libs.a with clang 22, or link with `devrt clang-19`"
        );
    }
}

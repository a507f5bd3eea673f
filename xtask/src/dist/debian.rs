//! The Debian packages. No two share a file, and none needs a maintainer script or a GPU driver.
//!
//! `devrt` depends on `devrt-runtime-all | devrt-runtime`, and every runtime package provides the
//! second. Recommendations are on `devrt-runtime-all` and not on `devrt` itself, because apt would
//! follow them there even after the user had chosen a runtime.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use devrt_target::Target;
use serde_json::Value;
use xshell::cmd;

use super::parts::{Kind, Part, runtime_targets};
use super::{VERSION, Work, last_commit, quietly, record};
use crate::paths;
use crate::toolchain::NEWEST;

/// Debian names a library's package after its soname.
const LOADER_PACKAGE: &str = "libdevrt-db0";

const ABOUT: &str = "devrt builds GPU device runtimes that are stamped with their compiler, links
them into OpenMP offload programs with inlining, and refuses mismatches.";

struct Package<'a> {
    name: String,
    summary: String,
    /// Its own paragraph of the long description.
    detail: String,
    /// Control fields that name other packages.
    relations: Vec<(&'static str, String)>,
    parts: Vec<&'a Part>,
}

/// Writes every package, and returns their records.
pub(super) fn write_all(work: &Work, parts: &[Part]) -> Result<Vec<Value>> {
    let mut groups: BTreeMap<String, Vec<&Part>> = BTreeMap::new();
    for part in parts {
        groups.entry(package_name(&part.kind)).or_default().push(part);
    }
    let mut packages: Vec<_> =
        groups.into_iter().map(|(name, parts)| describe(name, parts)).collect();
    packages.extend(metapackages(&packages)?);
    let writer = Writer::new(work)?;
    packages.iter().map(|package| writer.write(package)).collect()
}

fn package_name(kind: &Kind) -> String {
    match kind {
        Kind::Runtime { major, target } => {
            format!("devrt-runtime-clang{major}-{}", generation(target))
        }
        Kind::Loader => LOADER_PACKAGE.into(),
        Kind::LoaderHeaders => "libdevrt-db-dev".into(),
        _ => format!("devrt-{}", kind.name().replace('_', "")),
    }
}

fn generation(target: &str) -> &str {
    match target.parse() {
        Ok(Target::Nvidia(sm)) => sm.generation(),
        _ => target,
    }
}

fn exactly(package: &str) -> String {
    format!("{package} (= {VERSION})")
}

fn describe(name: String, parts: Vec<&Part>) -> Package<'_> {
    let (summary, detail, relations) = match &parts[0].kind {
        Kind::Tools => (
            "checking, inlining linker for OpenMP GPU programs".into(),
            "This package has the devrt command and its manual.".into(),
            vec![("Recommends", "devrt-worker".into())],
        ),
        Kind::Worker(major) => {
            let clang = format!("{}, clang-{major}, clang-tools-{major}", exactly("devrt-tools"));
            // Each major's OpenMP development files conflict with every other's, so only the
            // newest worker can insist on them.
            let openmp = match *major {
                NEWEST => ("Depends", format!("libomp-{major}-dev, liboffload-{major}-dev")),
                _ => ("Suggests", format!("libomp-{major}-dev")),
            };
            (
                format!("devrt's worker for LLVM {major}"),
                format!("This package lets devrt link the programs of clang {major}."),
                vec![("Depends", clang), openmp, ("Provides", "devrt-worker".into())],
            )
        }
        Kind::Runtime { major, target } => (
            format!("OpenMP device runtime for clang {major} and {} GPUs", generation(target)),
            format!(
                "This package serves both devrt and plain clang. Its targets are:\n{}.",
                runtime_targets(parts.iter().copied(), *major)
                    .chunks(6)
                    .map(|line| line.join(", "))
                    .collect::<Vec<_>>()
                    .join(",\n")
            ),
            vec![("Provides", "devrt-runtime".into()), ("Suggests", format!("devrt-llvm{major}"))],
        ),
        Kind::Loader => (
            "C library that loads precompiled GPU kernels".into(),
            "This package has the shared library.".into(),
            vec![("Suggests", "devrt".into())],
        ),
        Kind::LoaderHeaders => (
            "C library that loads precompiled GPU kernels (development files)".into(),
            "This package has the header and the CMake package.".into(),
            vec![("Depends", exactly(LOADER_PACKAGE)), ("Recommends", "devrt".into())],
        ),
        Kind::Database(target) => (
            format!("precompiled FFT kernels for {target}"),
            "This package has a kernel database, which saves compiling at run time.".into(),
            vec![("Enhances", LOADER_PACKAGE.into())],
        ),
    };
    Package { name, summary, detail, relations, parts }
}

fn metapackages<'a>(packages: &[Package<'_>]) -> Result<[Package<'a>; 2]> {
    let runtimes = || {
        packages.iter().filter_map(|package| match &package.parts[0].kind {
            Kind::Runtime { major, target } => Some((*major, target == "sm_90", &package.name)),
            _ => None,
        })
    };
    // The newest compiler's, for Hopper if there is one.
    let (major, _, default) = runtimes().max().context("the release has no runtime")?;
    let rest: Vec<_> =
        runtimes().map(|(.., name)| name.as_str()).filter(|n| n != default).collect();
    let all = Package {
        name: "devrt-runtime-all".into(),
        summary: "OpenMP device runtimes for every compiler and GPU (metapackage)".into(),
        detail: "This metapackage depends on one runtime and recommends the rest.".into(),
        relations: vec![("Depends", default.clone()), ("Recommends", rest.join(", "))],
        parts: Vec::new(),
    };
    let depends = format!(
        "{}, devrt-llvm{major} | devrt-worker, devrt-runtime-all | devrt-runtime",
        exactly("devrt-tools")
    );
    let devrt = Package {
        name: "devrt".into(),
        summary: "OpenMP GPU linker with device runtimes (metapackage)".into(),
        detail: "This metapackage brings the tools, a worker, and the runtimes. Name a runtime\n\
                 package beside it to install no other."
            .into(),
        relations: vec![("Depends", depends)],
        parts: Vec::new(),
    };
    Ok([all, devrt])
}

/// What all packages have in common.
struct Writer<'a> {
    work: &'a Work,
    maintainer: String,
    architecture: String,
    changelog: String,
    copyright: String,
}

impl<'a> Writer<'a> {
    fn new(work: &'a Work) -> Result<Self> {
        let (sh, epoch) = (&work.sh, &work.epoch);
        let maintainer = match (sh.var("DEBFULLNAME"), sh.var("DEBEMAIL")) {
            (Ok(name), Ok(email)) => format!("{name} <{email}>"),
            _ => last_commit("%an <%ae>").context("set DEBFULLNAME and DEBEMAIL")?,
        };
        let date = cmd!(sh, "date -uR -d @{epoch}").read()?;
        let changelog = format!(
            "devrt ({VERSION}) unstable; urgency=medium\n\n  * Release {VERSION}.\n\n -- {maintainer}  {date}\n"
        );
        // Debian has one copy of the Apache licence, which packages must refer to and not repeat.
        let licence = sh.read_file(paths::root().join("LICENSE"))?;
        let exceptions = &licence[licence.find("---- LLVM Exceptions").context("LICENSE")?..];
        let copyright = format!(
            "Copyright {} the devrt contributors.\n\n\
             devrt is under the Apache License 2.0, which is in\n\
             /usr/share/common-licenses/Apache-2.0, with these exceptions.\n\n{exceptions}",
            cmd!(sh, "date -u -d @{epoch} +%Y").read()?
        );
        let architecture = cmd!(sh, "dpkg --print-architecture").read()?;
        // dpkg-shlibdeps insists on being in a source package.
        sh.write_file("debian/control", "")?;
        Ok(Self { work, maintainer, architecture, changelog, copyright })
    }

    fn write(&self, package: &Package<'_>) -> Result<Value> {
        let (work, sh, name) = (self.work, &self.work.sh, &package.name);
        let root = work.path("debian").join(name);
        let (usr, control) = (root.join("usr"), root.join("DEBIAN"));
        if !package.parts.is_empty() {
            work.gather(&package.parts, &usr)?;
        }
        self.follow_policy(name, &usr)?;

        let files = paths::files_under(&usr);
        let names =
            files.iter().filter(|f| !f.is_symlink()).filter_map(|f| f.strip_prefix(&root).ok());
        let sums = {
            let _inside = sh.push_dir(&root);
            quietly(cmd!(sh, "md5sum {names...}"))?
        };
        sh.write_file(control.join("md5sums"), sums)?;
        if loader(&usr).is_some() {
            sh.write_file(
                control.join("shlibs"),
                format!("libdevrt_db 0 {name} (>= {VERSION})\n"),
            )?;
            sh.write_file(control.join("triggers"), "activate-noawait ldconfig\n")?;
        }
        let architecture = if package.parts.is_empty() { "all" } else { &self.architecture };
        sh.write_file(control.join("control"), self.control(package, architecture, &usr)?)?;

        work.normalize(&root)?;
        let file = format!("{name}_{VERSION}_{architecture}.deb");
        let path = work.release().join(&file);
        quietly(cmd!(sh, "dpkg-deb --root-owner-group -Zgzip -z6 --build {root} {path}"))?;
        Ok(record(&file, &package.parts))
    }

    /// Adds and moves what Debian wants otherwise than a tarball has it.
    fn follow_policy(&self, name: &str, usr: &Path) -> Result<()> {
        let sh = &self.work.sh;
        let doc = usr.join("share/doc").join(name);
        sh.write_file(doc.join("copyright"), &self.copyright)?;
        sh.write_file(doc.join("changelog"), &self.changelog)?;
        let pages = paths::files_under(&usr.join("share/man"));
        quietly(cmd!(sh, "gzip -9n {doc}/changelog {pages...}"))?;
        if usr.join("lib/devrt/stock").exists() {
            let reason =
                "# clang wants this runtime as an archive of bitcode, not of machine code.";
            let tag = format!("{reason}\n{name}: no-code-sections [usr/lib/devrt/stock/*]\n");
            sh.write_file(usr.join("share/lintian/overrides").join(name), tag)?;
        }
        if let Some(library) = loader(usr) {
            quietly(cmd!(sh, "chmod a-x {library}"))?;
        }
        let zsh = usr.join("share/zsh");
        if zsh.exists() {
            std::fs::rename(zsh.join("site-functions"), zsh.join("vendor-completions"))?;
        }
        Ok(())
    }

    fn control(&self, package: &Package<'_>, architecture: &str, usr: &Path) -> Result<String> {
        let Package { name, summary, detail, relations, parts } = package;
        let mut fields: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let libraries = self.libraries_needed(usr)?;
        let relations = relations.iter().map(|(field, list)| (*field, list.as_str()));
        for (field, list) in [("Depends", libraries.as_str())].into_iter().chain(relations) {
            if !list.is_empty() {
                fields.entry(field).or_default().push(list);
            }
        }
        let relations: String = fields
            .iter()
            .map(|(field, lists)| format!("{field}: {}\n", lists.join(", ")))
            .collect();
        let sizes = paths::files_under(usr).into_iter().filter_map(|file| file.metadata().ok());
        let kilobytes: u64 = sizes.map(|file| file.len().div_ceil(1024)).sum();
        let section = match parts.first().map(|part| &part.kind) {
            None => "metapackages",
            Some(Kind::Loader) => "libs",
            Some(Kind::LoaderHeaders) => "libdevel",
            Some(_) => "devel",
        };
        let description = format!("{ABOUT}\n.\n{detail}").replace('\n', "\n ");
        Ok(format!(
            "Package: {name}\nSource: devrt\nVersion: {VERSION}\nArchitecture: {architecture}\n\
             Maintainer: {}\nInstalled-Size: {kilobytes}\n{relations}Section: {section}\n\
             Priority: optional\nDescription: {summary}\n {description}\n",
            self.maintainer
        ))
    }

    /// The packages with the shared libraries that the binaries under `usr` load.
    fn libraries_needed(&self, usr: &Path) -> Result<String> {
        let mut binaries = paths::files_under(&usr.join("bin"));
        binaries.extend(loader(usr));
        if binaries.is_empty() {
            return Ok(String::new());
        }
        let line = quietly(cmd!(self.work.sh, "dpkg-shlibdeps -O {binaries...}"))?;
        Ok(line.trim().trim_start_matches("shlibs:Depends=").to_owned())
    }
}

/// The one shared library of the release, if it is under `usr`.
fn loader(usr: &Path) -> Option<PathBuf> {
    Some(usr.join("lib").join(crate::build::LOADER)).filter(|library| library.exists())
}

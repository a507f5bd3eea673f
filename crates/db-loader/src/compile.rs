//! What happens after a miss: the user's cache, and then `devrt db build` for the one kernel.
//!
//! The cache is devrt's own, of plain files. One SQLite file that every process writes would make
//! them wait on each other's locks.

use crate::{Kernel, Loader, Origin};
use devrt_db_format::columns::Configuration;
use devrt_db_format::database::Database;
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_target::Target;
use devrt_toolchain::cache::Cache;
use devrt_toolchain::files;
use devrt_toolchain::key::Key;
use devrt_toolchain::{places, process};
use std::process::Command;

impl Loader {
    pub(crate) fn compile(
        &self,
        configuration: &Configuration,
        device: Target,
    ) -> Result<(Kernel, Origin)> {
        let cache = Cache::from_environment()?;
        let key =
            Key::of("kernel 1").and(&self.manifest.source_hash).and(configuration.to_string());
        let key = key.and(format!("{device} {:?} {:?}", self.options.clang, self.options.cuda));
        let cached = || cache.get(key).map(|kernel| (kernel, Origin::Cache));
        if let Some(found) = cached() {
            return Ok(found);
        }
        let compile = || {
            if let Some(found) = cached() {
                return Ok(found);
            }
            let kernel = self.run_devrt(configuration, device)?;
            cache.put(key, &kernel);
            cache.trim();
            Ok((kernel, Origin::Compiler))
        };
        match places::cache() {
            // The ranks of a job all miss together.
            Some(folder) => process::in_turn(&folder, &key.hex(32), compile),
            None => compile(),
        }
    }

    fn run_devrt(&self, configuration: &Configuration, device: Target) -> Result<Kernel> {
        let scratch = files::scratch_folder()?;
        let (table, out) = (scratch.path().join("row.csv"), scratch.path().join("out"));
        let (names, values): (Vec<_>, Vec<_>) = configuration
            .settings()
            .iter()
            .map(|(name, value)| (&**name, value.to_string()))
            .unzip();
        files::write(&table, format!("{}\n{}\n", names.join(","), values.join(",")))?;

        let mut command = Command::new(places::variable("DEVRT").unwrap_or_else(|| "devrt".into()));
        // The descriptors that these name are make's no longer.
        command.env_remove("MAKEFLAGS").env_remove("MFLAGS").env_remove("CARGO_MAKEFLAGS");
        command.args(["db", "build", "--emit=database", &format!("--arch={device}")]);
        command.args(self.options.clang.map(|major| format!("--clang=clang-{major}")));
        // Our own sources, as devrt's bundled ones may be of another release.
        command.arg("--manifest").arg(self.manifest.unpack(&scratch.path().join("source"))?);
        process::run(command.arg(&out).arg(&table), "to compile the kernel")?;

        let failure = |problem: &str| {
            Diagnostic::new(Code::ToolFailed, format!("what devrt built {problem}"))
        };
        let file = out.join(format!("{}-{device}.db", self.manifest.code.name));
        let kernel = Database::open(&file)?.kernels()?.pop().ok_or_else(|| failure("is empty"))?;
        match self.flaw(&kernel.build, device) {
            Some(flaw) => Err(failure(&self.explain(flaw, &kernel.build)).into()),
            None => Ok(kernel),
        }
    }
}

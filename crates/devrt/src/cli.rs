//! The command line. Each command's options are beside its code, in `commands/`.

use crate::commands::{abi, build, cache, check, config, db, explain, inspect, link, manual};
use crate::commands::{devices, doctor, install, list, remove, which};
use crate::output::Format;
use clap::{Parser, Subcommand};
use devrt_diagnostic::Result;
use devrt_toolchain::jobs::Jobs;
use std::process::ExitCode;

/// Stamped GPU device runtimes, and an offload link that checks and inlines them.
#[derive(Parser)]
#[command(
    version,
    override_usage = "devrt CLANG [ARGS]...\n       devrt <COMMAND>",
    after_help = "To compile and link, put devrt before clang:\n  devrt clang-22 -O2 -fopenmp --offload-arch=sm_90 app.c -o app"
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the report
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
}

#[derive(Subcommand)]
enum Command {
    Abi(abi::Abi),
    Build(build::Build),
    Cache(cache::Cache),
    Check(check::Check),
    Config(config::Config),
    Devices(devices::Devices),
    Doctor(doctor::Doctor),
    Db(db::Db),
    Explain(explain::Explain),
    Inspect(inspect::Inspect),
    Install(install::Install),
    Link(link::Link),
    List(list::List),
    Manual(manual::Manual),
    Remove(remove::Remove),
    Which(which::Which),
}

impl Cli {
    pub(crate) fn run(self, jobs: &Jobs) -> Result<ExitCode> {
        if !matches!(self.command, Command::Abi(_) | Command::Check(_)) {
            self.format.refuse_annotations()?;
        }
        let outcome = match self.command {
            Command::Abi(command) => return command.run(jobs, self.format),
            Command::Check(command) => return command.run(jobs, self.format),
            Command::Build(command) => command.run(jobs, self.format),
            Command::Cache(command) => command.run(self.format),
            Command::Config(command) => command.run(self.format),
            Command::Devices(command) => command.run(self.format),
            Command::Doctor(command) => return command.run(self.format),
            Command::Db(command) => command.run(jobs, self.format),
            Command::Explain(command) => command.run(self.format),
            Command::Inspect(command) => command.run(self.format),
            Command::Install(command) => command.run(jobs, self.format),
            Command::Link(command) => command.run(jobs, self.format),
            Command::List(command) => command.run(self.format),
            Command::Manual(command) => command.run(),
            Command::Remove(command) => command.run(self.format),
            Command::Which(command) => return command.run(self.format),
        };
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

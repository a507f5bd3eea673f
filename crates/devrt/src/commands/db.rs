use super::shared;
use crate::output::Format;
use clap::{Subcommand, ValueEnum};
use devrt_db_build::{Form, Request};
use devrt_db_format::database::{self, Database};
use devrt_db_format::kernel::Kernel;
use devrt_db_format::manifest::Manifest;
use devrt_db_loader::{Loader, Options, databases_at};
use devrt_diagnostic::{Code, Diagnostic, Printable, Result, count, list};
use devrt_probe::native;
use devrt_target::Target;
use devrt_toolchain::clang::Clang;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Build, read and merge databases of precompiled kernels
#[derive(clap::Args)]
pub(crate) struct Db {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Build(Build),
    List(List),
    Get(Get),
    Merge(Merge),
}

/// Compile each row of a CSV file for each target
#[derive(clap::Args)]
struct Build {
    /// The folder to write to
    out_dir: PathBuf,
    /// The configurations, one a row, under a line of headings
    #[arg(value_name = "CONFIGS.csv")]
    table: PathBuf,
    /// The targets [default: each from sm_60 up that clang and ptxas know]
    #[arg(long, value_name = "LIST", visible_alias = "CUDA_ARCHITECTURES")]
    arch: Vec<String>,
    /// A kernel.toml or its folder [default: the bundled FFT]
    #[arg(long)]
    manifest: Option<PathBuf>,
    /// What to make [default: all that the manifest and the tools allow]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    emit: Option<Vec<Emit>>,
    /// The compiler [default: clang, or else the newest clang-N]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The CUDA toolkit [default: the first found that suits]
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Emit {
    /// A SQLite file for each target, to load from
    Database,
    /// The header and stamped bitcode, for devrt to inline
    Bitcode,
    /// The header, LTO-IR and fatbins, for nvcc to inline
    Ltoir,
}

/// List the kernels in databases
#[derive(clap::Args)]
struct List {
    /// Database files, or folders of them
    #[arg(required = true)]
    databases: Vec<PathBuf>,
}

/// Find the kernel that the loader would take from a database, or say why there is none
#[derive(clap::Args)]
struct Get {
    /// A database file, or a folder of them
    database: PathBuf,
    /// The configuration, such as size=1024 exec_op=block type=r2c
    #[arg(required = true, value_name = "COLUMN=VALUE")]
    settings: Vec<String>,
    /// The device, such as sm_90, native or native-cpu
    #[arg(long, value_name = "TARGET")]
    arch: String,
    /// A kernel.toml or its folder [default: the bundled FFT]
    #[arg(long)]
    manifest: Option<PathBuf>,
    /// The file to write the kernel's image to
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Add the kernels of databases to another. Of two with one key, the later wins
#[derive(clap::Args)]
struct Merge {
    /// A file ending in .db, or a folder that gets a file for each target
    out: PathBuf,
    /// Database files, or folders of them
    #[arg(required = true)]
    databases: Vec<PathBuf>,
}

impl Db {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        match self.command {
            Command::Build(command) => command.run(jobs, format),
            Command::List(command) => command.run(format),
            Command::Get(command) => command.run(format),
            Command::Merge(command) => command.run(jobs, format),
        }
    }
}

impl Build {
    fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        // CMake's suffixes choose between machine code and PTX, which is the final link's choice.
        let plain = |list: &String| list.replace("-real", "").replace("-virtual", "");
        let targets = shared::targets(&self.arch.iter().map(plain).collect::<Vec<_>>())?;
        let form = |emit| match emit {
            Emit::Database => Form::Database,
            Emit::Bitcode => Form::Bitcode,
            Emit::Ltoir => Form::Ltoir,
        };
        let forms: Option<Vec<Form>> = self.emit.map(|all| all.into_iter().map(form).collect());
        let request = Request {
            out: &self.out_dir,
            table: &self.table,
            manifest: &Manifest::open(self.manifest.as_deref())?,
            targets: targets.as_deref(),
            forms: forms.as_deref(),
            clang: &Clang::choose(self.clang.as_deref(), None)?,
            cuda: self.cuda_path.as_deref(),
        };
        let summary = devrt_db_build::build(&request, jobs)?;
        let text = format!(
            "{} for {}: {} compiled, {} reused; {} in {}",
            count(summary.configurations, "configuration"),
            list(&summary.targets),
            summary.compiled,
            summary.reused,
            count(summary.files.len(), "file"),
            self.out_dir.display()
        );
        format.print(text, &summary)
    }
}

impl List {
    fn run(self, format: Format) -> Result<()> {
        let (mut lines, mut reports) = (Vec::new(), Vec::new());
        for path in database_files(&self.databases)? {
            let (entries, bytes) = (Database::open(&path)?.entries()?, files::read(&path)?.len());
            let images: u64 = entries.iter().map(|entry| u64::from(entry.size)).sum();
            let kernels = count(entries.len(), "kernel");
            lines.push(format!("{}: {kernels} of {images} bytes in {bytes}", path.display()));
            for group in entries.chunk_by(|a, b| a.build == b.build) {
                lines.push(format!("  {}", group[0].build));
                lines.extend(
                    group
                        .iter()
                        .map(|entry| format!("  {:9}  {}", entry.size, entry.configuration)),
                );
            }
            reports.push(
                json!({ "file": path.to_string_lossy(), "bytes": bytes, "kernels": entries }),
            );
        }
        let text: String = lines.iter().map(|line| format!("{}\n", Printable(line))).collect();
        format.print(text, &json!({ "databases": reports }))
    }
}

impl Get {
    fn run(self, format: Format) -> Result<()> {
        let options =
            Options { places: vec![self.database], compile: false, clang: None, cuda: None };
        let loader = Loader::new(Manifest::open(self.manifest.as_deref())?, options);
        let found = loader.get(&self.settings.join(","), native::parse(&self.arch)?)?;
        let Kernel { build, configuration, image } = &found.kernel;
        self.output.iter().try_for_each(|path| files::write_atomically(path, image))?;
        found.misses.iter().for_each(|miss| eprintln!("note: {}", Printable(miss)));
        let (file, size) = (found.origin.to_string(), image.len());
        format.print(
            format_args!("{file}: {build}\n  {size:9}  {configuration}"),
            &json!({ "file": file, "build": build, "configuration": configuration, "size": size, "misses": found.misses }),
        )
    }
}

impl Merge {
    fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        let is_file = files::name(&self.out).ends_with(".db") && !self.out.is_dir();
        let mut groups: BTreeMap<PathBuf, Vec<Kernel>> = BTreeMap::new();
        for path in database_files(&self.databases)? {
            for kernel in Database::open(&path)?.kernels()? {
                let path = if is_file {
                    self.out.clone()
                } else {
                    self.out.join(kernel.build.file_name())
                };
                groups.entry(path).or_default().push(kernel);
            }
        }
        let groups: Vec<_> = groups.into_iter().collect();
        let encoded = jobs.map(&groups, |(path, added)| {
            let mut kernels =
                if path.exists() { Database::open(path)?.kernels()? } else { Vec::new() };
            kernels.extend_from_slice(added);
            let targets: BTreeSet<Target> =
                kernels.iter().map(|kernel| kernel.build.target).collect();
            if targets.len() > 1 {
                let message = format!("{} would hold {}", path.display(), list(targets));
                return Err(usage(message)
                    .help("a file is for one target, so merge into a folder")
                    .into());
            }
            database::encode(&kernels)
        })?;
        for ((path, _), bytes) in groups.iter().zip(encoded) {
            files::write_atomically(path, &bytes)?;
        }
        let names: Vec<_> = groups.iter().map(|(path, _)| path.to_string_lossy()).collect();
        format.print(names.join("\n"), &json!({ "files": names }))
    }
}

fn database_files(places: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let at = |place: &PathBuf| match databases_at(place) {
        found if found.is_empty() => {
            Err(usage(format!("{} has no .db file", place.display())).into())
        }
        found => Ok(found),
    };
    Ok(places.iter().map(at).collect::<Result<Vec<_>>>()?.concat())
}

fn usage(message: String) -> Diagnostic {
    Diagnostic::new(Code::Usage, message)
}

//! Options that several commands of the store have.

use devrt_diagnostic::Result;
use devrt_format::stamp::Stamp;
use devrt_probe::native;
use devrt_store::query::Query;
use devrt_target::Target;
use devrt_toolchain::clang::Clang;

/// Which entries of a store to act on.
#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct Filter {
    /// Only this name, and these versions
    #[arg(value_name = "NAME[@VERSIONS]")]
    query: Option<Query>,
    /// Only what this compiler major or release built: 19, 19.1.7 or clang-19
    #[arg(long, value_name = "VERSION")]
    clang: Option<String>,
    /// Only these targets
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// Only this variant
    #[arg(long)]
    variant: Option<String>,
}

impl Filter {
    /// The test that it stands for.
    pub(crate) fn test(&self) -> Result<impl Fn(&Stamp) -> bool> {
        let (query, targets) = (self.query.clone().unwrap_or_default(), targets(&self.arch)?);
        // The compiler that built an entry may be long gone, so a version is enough.
        let release = match self.clang.as_deref().map(|it| (it, it.trim_start_matches("clang-"))) {
            None => String::new(),
            Some((_, version)) if version.split('.').all(|part| part.parse::<u64>().is_ok()) => {
                format!("{version}.")
            }
            Some((program, _)) => {
                format!("{}.", Clang::identify(program.as_ref())?.compiler.major())
            }
        };
        Ok(move |stamp: &Stamp| {
            query.allows_name(&stamp.name)
                && query.allows_version(&stamp.version)
                && format!("{}.", stamp.compiler.version).starts_with(&release)
                && targets.as_ref().is_none_or(|targets| targets.contains(&stamp.target))
                && (self.variant.is_none() || self.variant == stamp.variant)
        })
    }
}

/// The targets of the `--arch` options, if there are any.
pub(crate) fn targets(lists: &[String]) -> Result<Option<Vec<Target>>> {
    (!lists.is_empty()).then(|| native::parse_list(&lists.join(","))).transpose()
}

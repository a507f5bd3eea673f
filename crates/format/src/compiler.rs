//! A compiler's identity, as it prints it and as it writes it into `.comment`.

use semver::Version;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Vendors whose clang has an offload ABI of its own. Any other prefix names a packager.
const FORKS: [&str; 6] = ["AMD", "AOMP", "Apple", "Arm", "Cray", "Intel"];

/// A release of clang.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    /// Who built it, such as `Debian`; empty for LLVM's own builds.
    pub vendor: String,
    /// Its version.
    pub version: Version,
}

impl Compiler {
    /// Parses a line such as `Debian clang version 19.1.7 (3~deb12u1)`.
    pub fn parse(line: &str) -> Option<Self> {
        let (vendor, version) = line
            .split_once("clang version ")
            .or_else(|| line.split_once("Compiler ").filter(|_| line.starts_with("Intel")))?;
        Some(Self { vendor: vendor.trim().to_owned(), version: leading_version(version)? })
    }

    /// The major version.
    pub fn major(&self) -> u64 {
        self.version.major
    }

    /// The vendor, if this is a fork of LLVM and not merely a build of it.
    pub fn fork(&self) -> Option<&'static str> {
        FORKS.into_iter().find(|fork| self.vendor.starts_with(fork))
    }
}

/// The `X.Y.Z` at the start of `text`, ignoring a suffix such as `git`.
pub fn leading_version(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(|digits| digits.parse().ok());
    Some(Version::new(numbers.next()??, numbers.next()??, numbers.next()??))
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fork().iter().try_for_each(|fork| write!(f, "{fork} "))?;
        write!(f, "clang {}", self.version)
    }
}

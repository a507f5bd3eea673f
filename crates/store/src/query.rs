//! How users name what they want: by path, or as `NAME@REQUIREMENT` from the stores.

use crate::manifest::Name;
use devrt_diagnostic::{Code, Diagnostic, Result};
use semver::{Version, VersionReq};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A name and a semver requirement, as in `scale@^1.2`. Either may be left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// The name in the stamp.
    pub name: Option<String>,
    /// The versions that will do.
    pub versions: Option<VersionReq>,
}

/// Where a runtime or library is to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// This file or folder, and nowhere else.
    Path(PathBuf),
    /// The stores.
    Stores(Query),
}

impl Query {
    /// Whether it allows this name.
    pub fn allows_name(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|wanted| wanted == name)
    }

    /// Whether it allows this version.
    pub fn allows_version(&self, version: &Version) -> bool {
        self.versions.as_ref().is_none_or(|wanted| wanted.matches(version))
    }
}

impl Source {
    /// Reads a word of `DEVRT_RUNTIME` or `DEVRT_LIBRARIES`.
    ///
    /// A word with a `/` is a path, and one with an `@` a query. Any other is a path if that
    /// exists.
    pub fn parse(word: &Path) -> Result<Self> {
        let is_name = |text: &str| !word.exists() && Name::try_from(text.to_owned()).is_ok();
        match word.to_str() {
            Some(text) if !text.contains('/') && (text.contains('@') || is_name(text)) => text
                .parse()
                .map(Self::Stores)
                .map_err(|cause: String| Diagnostic::new(Code::Usage, cause).into()),
            _ => Ok(Self::Path(word.to_owned())),
        }
    }
}

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |cause: &dyn fmt::Display| format!("{text:?} is not NAME@VERSIONS: {cause}");
        let (name, versions) = text.split_once('@').unwrap_or((text, ""));
        let [name, versions] = [name, versions].map(|part| Some(part).filter(|p| !p.is_empty()));
        let name = name.map(|name| Name::try_from(name.to_owned())).transpose();
        // To Cargo `1.2` means `^1.2`, by which `devrt remove` would take more than it was told to.
        let exactly = |text: &str| {
            if text.starts_with(|c: char| c.is_ascii_digit()) {
                format!("={text}")
            } else {
                text.to_owned()
            }
        };
        let versions = versions.map(|text| VersionReq::parse(&exactly(text))).transpose();
        Ok(Self {
            name: name.map_err(|cause| invalid(&cause))?.map(|name| name.0),
            versions: versions.map_err(|cause| invalid(&cause))?,
        })
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name.as_deref().unwrap_or_default())?;
        self.versions.iter().try_for_each(|versions| write!(f, "@{versions}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_a_path_or_a_query() {
        let is_path = |word: &str| matches!(Source::parse(word.as_ref()), Ok(Source::Path(_)));
        // Tests run in the crate's folder.
        assert!(["src", "./absent", "lib/a@1.bc", "no such file"].into_iter().all(is_path));
        assert!(!["src@", "absent", "a@>=1.2, <2", "@1"].into_iter().any(is_path));
        assert!(Source::parse("a@one".as_ref()).is_err());
    }

    #[test]
    fn a_query_is_read_back_as_printed_or_refused() {
        let pieces = ["a", "-", "@", "^", "=", "1", ".2", "*", ", <", "/", "é"];
        let mut rng = fastrand::Rng::with_seed(6);
        let texts = (0..5000)
            .map(|_| (0..rng.usize(..6)).map(|_| rng.choice(pieces).unwrap()).collect::<String>());
        let queries: Vec<Query> = texts.filter_map(|text| text.parse().ok()).collect();
        assert!(queries.iter().any(|query| query.versions.is_some()));
        for query in queries {
            assert_eq!(query.to_string().parse(), Ok(query));
        }
    }
}

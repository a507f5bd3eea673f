//! A loadable kernel and its identity.

use devrt_target::Target;
use devrt_toolchain::key::Key;
use semver::Version;
use serde::{Deserialize, Serialize};

/// What a set of kernels was built from, for and by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Build {
    /// The manifest's name, which is also the entry point's.
    pub name: String,
    /// The manifest's source hash.
    pub source: String,
    /// The target.
    pub target: Target,
    /// The version of clang.
    pub compiler: Version,
    /// The version of the CUDA toolkit, for an NVIDIA target.
    pub cuda: Option<Version>,
}

/// One configuration's machine code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Where it comes from.
    pub build: Build,
    /// Its configuration, with every column set.
    pub configuration: String,
    /// A cubin, an AMD code object or a shared library.
    #[serde(with = "serde_bytes")]
    pub image: Vec<u8>,
}

impl Build {
    /// The name of the database file for its kernels.
    pub fn file_name(&self) -> String {
        format!("{}-{}.db", self.name, self.target)
    }
}

impl Kernel {
    /// A hash of the key with the image, so that a whole image under another's key is damage too.
    pub(crate) fn checksum(&self) -> [u8; 16] {
        let Build { name, source, target, compiler, cuda } = &self.build;
        let cuda = cuda.as_ref().map(Version::to_string).unwrap_or_default();
        let key = format!("{name} {source} {target} {compiler} {cuda} {}", self.configuration);
        let hash = Key::of(key).and(&self.image);
        std::array::from_fn(|index| hash.0[index])
    }
}

impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { name, source, target, compiler, cuda } = self;
        write!(f, "{name} (source {source}) for {target}, built by clang {compiler}")?;
        cuda.iter().try_for_each(|cuda| write!(f, " and CUDA {cuda}"))
    }
}

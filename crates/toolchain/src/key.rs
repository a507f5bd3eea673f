//! Hashes that identify content, and the tools that it passed through.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A hash of a sequence of fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// The hash of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }

    /// This hash extended by one more field.
    #[must_use]
    pub fn and(self, field: impl AsRef<[u8]>) -> Self {
        Self(blake3::keyed_hash(&self.0, field.as_ref()).into())
    }

    /// This hash extended by a tool's real path, size and time, which change when it is replaced.
    #[must_use]
    pub fn and_tool(self, path: &Path) -> Self {
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let state = fs::metadata(&real).map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        self.and(real.as_os_str().as_bytes()).and(format!("{:?}", state.ok()))
    }

    /// The first `digits` hexadecimal digits, of 64.
    pub fn hex(self, digits: usize) -> String {
        blake3::Hash::from(self.0).to_hex()[..digits].to_owned()
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

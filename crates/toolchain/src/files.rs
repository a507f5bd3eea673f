//! Reading inputs, and writing outputs atomically.

use devrt_diagnostic::{Diagnostic, IoContext, Result};
use devrt_format::{FileKind, archive};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::ops::{Deref, Range};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

/// How the name of every unfinished file or folder starts.
pub const UNFINISHED: &str = ".devrt-";

/// The content of a file, or a part of it. Cloning it copies nothing.
#[derive(Clone)]
pub struct Bytes {
    whole: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    /// Takes over a buffer or a mapping.
    pub fn new(whole: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..whole.as_ref().len(), whole: Arc::new(whole) }
    }

    /// A handle on `part`: shared if it lies within these bytes, and a copy otherwise.
    pub fn share(&self, part: &[u8]) -> Self {
        let (outer, inner) = (self.as_ptr_range(), part.as_ptr_range());
        if inner.start < outer.start || inner.end > outer.end {
            return Self::new(part.to_vec());
        }
        let start = self.range.start + (inner.start.addr() - outer.start.addr());
        Self { whole: Arc::clone(&self.whole), range: start..start + part.len() }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.whole).as_ref()[self.range.clone()]
    }
}

/// A file by itself, or a member of an archive.
#[derive(Clone)]
pub struct Member {
    /// How to name it to the user: `a.o`, or `liba.a(a.o)`.
    pub label: String,
    /// Its name in the archive, if it is in one.
    pub name: Option<String>,
    /// Its own file, if it is in a thin archive.
    pub file: Option<PathBuf>,
    /// Its content.
    pub bytes: Bytes,
}

/// The members of the archive at `path`, or else that file alone. `bytes` is its content.
pub fn members(path: &Path, bytes: &Bytes) -> Result<Vec<Member>> {
    let shown = path.display();
    if FileKind::of(bytes) != FileKind::Archive {
        return Ok(vec![Member {
            label: shown.to_string(),
            name: None,
            file: None,
            bytes: bytes.clone(),
        }]);
    }
    let members = archive::members(bytes).map_err(|cause| Diagnostic::damaged(&shown, cause))?;
    let open = |member: archive::Member<'_>| {
        let label = format!("{shown}({})", member.name);
        let (file, bytes) = match member.bytes {
            Some(part) => (None, bytes.share(part)),
            None => {
                let file = path.parent().unwrap_or(path).join(&member.name);
                let bytes = read(&file).map_err(|error| {
                    Diagnostic::damaged(&label, &error.diagnostics()[0].message)
                })?;
                (Some(file), bytes)
            }
        };
        Ok(Member { label, name: Some(member.name), file, bytes })
    };
    members.into_iter().map(open).collect()
}

/// Reads a regular file. A large one is mapped, so that only the parts looked at are read.
pub fn read(path: &Path) -> Result<Bytes> {
    const MAP_FROM: u64 = 64 << 10;
    let read = || {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut file = File::open(path)?;
        if metadata.len() >= MAP_FROM {
            // SAFETY: as in every linker, an input must not be rewritten in place during the job.
            return unsafe { memmap2::Mmap::map(&file) }.map(Bytes::new);
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.read_to_end(&mut bytes).map(|_| Bytes::new(bytes))
    };
    read().cannot("read", path)
}

/// Writes a file in a folder that nobody else sees yet.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, bytes).cannot("write", path)
}

/// Writes a file so that readers see the old content or all of the new. Creates its folder.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        // Renaming over /dev/null or a pipe would replace it.
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return fs::write(path, bytes);
        }
        let mut file = unfinished(0o666).tempfile_in(create_parent(path)?)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().cannot("write", path)
}

/// Makes the folder `path` with `fill`, so that it appears whole or not at all.
///
/// The path must determine the content: if another process gets there first, its folder stays.
pub fn publish_folder(path: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = hidden_folder_beside(path)?;
    fill(folder.path())?;
    match fs::rename(folder.path(), path) {
        Err(_) if path.is_dir() => Ok(()),
        renamed => renamed.cannot("create", path),
    }
}

/// A hidden folder on the file system of `path`, which is removed when dropped.
pub fn hidden_folder_beside(path: &Path) -> Result<TempDir> {
    let folder = create_parent(path).and_then(|parent| unfinished(0o777).tempdir_in(parent));
    folder.cannot("write in", path.parent().unwrap_or(path))
}

/// Whether a folder exists, and this process may not write in it.
pub fn is_read_only(folder: &Path) -> bool {
    let Ok(name) = std::ffi::CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: the name is a C string.
    let is_denied = unsafe { libc::access(name.as_ptr(), libc::W_OK) } != 0;
    is_denied && folder.is_dir()
}

/// A private folder, with an absolute path, that is removed when dropped.
pub fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("devrt-").cannot("create a folder in", std::env::temp_dir())
}

/// Makes a symbolic link at `path`, and its folder.
pub fn symlink(original: &Path, path: &Path) -> Result<()> {
    create_parent(path)
        .and_then(|_| std::os::unix::fs::symlink(original, path))
        .cannot("create", path)
}

/// The entries of a folder in order of name; none if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    // Comparing paths by component costs more than listing them.
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

/// The files under a folder, in order of name. Links to files count; links to folders are not
/// followed.
pub fn descendants(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder).cannot("read", &folder)? {
            let entry = entry.cannot("read", &folder)?;
            match entry.path() {
                path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => pending.push(path),
                path if path.is_file() => found.push(path),
                _ => {}
            }
        }
    }
    found.sort();
    Ok(found)
}

/// The last component of a path, or "" if it has none or is not UTF-8.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Whether two paths lead to one existing file.
pub fn same(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

fn unfinished(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    // The umask then applies, as for any other output.
    builder.prefix(UNFINISHED).permissions(Permissions::from_mode(mode));
    builder
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let parent = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map(|()| parent)
}

//! The stores: where they are, and how entries come and go.
//!
//! An entry appears by one rename of a finished folder and disappears by another, and its name
//! holds a hash of its content. So writers need no lock and share no file, readers never see half
//! an entry, and a process that is killed leaves only a hidden folder.

use crate::entry::{self, Draft, Entry, Fault, RECORD, Record, Unreadable};
use devrt_diagnostic::{IoContext, Result};
use devrt_toolchain::{files, places};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The folder of a store that holds its entries.
const ENTRIES: &str = "runtimes";
/// The store that a packager names when building devrt.
const SYSTEM: Option<&str> = option_env!("DEVRT_SYSTEM_STORE");
/// How long an unfinished folder may still have a writer, whatever the clocks of the nodes say.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// A folder of runtimes and libraries. It need not exist.
#[derive(Clone, Debug)]
pub struct Store {
    /// Where it is.
    pub folder: PathBuf,
    /// Why it is searched.
    pub role: &'static str,
}

/// What is in a store.
#[derive(Default)]
pub struct Contents {
    /// Its entries, in order of name.
    pub entries: Vec<Entry>,
    /// Its folders with a record that cannot be used.
    pub unreadable: Vec<Unreadable>,
}

/// What adding an entry came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    /// It is new.
    Installed,
    /// The store had it already.
    Present,
    /// It has replaced a damaged copy.
    Repaired,
}

impl Store {
    /// The store at `named`, or else the user's own.
    pub fn writable(named: Option<&Path>) -> Result<Self> {
        Ok(match named {
            Some(folder) => Self { folder: folder.to_owned(), role: "--store" },
            None => Self { folder: places::home()?, role: "home" },
        })
    }

    /// As [`Self::writable`], to read or prune. A folder that is named must be there.
    pub fn existing(named: Option<&Path>) -> Result<Self> {
        if let Some(folder) = named {
            fs::read_dir(folder).cannot("read the store", folder)?;
        }
        Self::writable(named)
    }

    /// The stores, in the order of the search.
    pub fn all() -> Vec<Self> {
        // The first two differ only if DEVRT_HOME is read-only.
        let roles: [(&str, Vec<PathBuf>); 5] = [
            ("DEVRT_HOME", places::variable("DEVRT_HOME").into_iter().collect()),
            ("home", places::home().into_iter().collect()),
            ("DEVRT_PATH", places::list("DEVRT_PATH")),
            ("beside devrt", places::prefix().iter().map(|up| up.join("lib/devrt")).collect()),
            ("system", SYSTEM.iter().filter(|path| !path.is_empty()).map(Into::into).collect()),
        ];
        let mut stores: Vec<Self> = Vec::new();
        for (role, folders) in roles {
            for folder in folders.iter().filter_map(|folder| std::path::absolute(folder).ok()) {
                let is_this = |s: &Self| s.folder == folder || files::same(&s.folder, &folder);
                if !stores.iter().any(is_this) {
                    stores.push(Self { folder, role });
                }
            }
        }
        stores
    }

    /// Reads the record of every entry.
    pub fn contents(&self) -> Contents {
        let mut contents = Contents::default();
        let folder = self.entries_folder();
        if let Some(cause) =
            fs::read_dir(&folder).err().filter(|cause| !entry::is_gone(cause.kind()))
        {
            let (cause, fault) = (format!("it cannot be read: {cause}"), Fault::Inaccessible);
            contents.unreadable.push(Unreadable { folder, cause, fault });
        }
        let folders = self.children().into_iter().filter(|path| !is_hidden(path));
        for opened in folders.filter_map(Entry::open) {
            match opened {
                Ok(entry) => contents.entries.push(entry),
                Err(unreadable) => contents.unreadable.push(unreadable),
            }
        }
        contents
    }

    /// Adds an entry, and returns its folder. No sound entry is changed.
    pub fn add(&self, draft: &Draft) -> Result<(PathBuf, Added)> {
        let folder = self.entries_folder().join(draft.folder_name());
        let existed = folder.exists();
        if let Some(Ok(entry)) = Entry::open(folder.clone())
            && entry.record == draft.record
            && entry.load().is_ok()
        {
            self.make_latest(&entry)?;
            return Ok((folder, Added::Present));
        }
        if existed {
            self.remove(&folder)?;
        }
        files::publish_folder(&folder, |unfinished| draft.write(unfinished))?;
        Ok((folder, if existed { Added::Repaired } else { Added::Installed }))
    }

    /// Of two builds with one name and version the later install wins, so going back to the earlier
    /// sources must count as an install.
    fn make_latest(&self, entry: &Entry) -> Result<()> {
        let identity = |Record { stamp, .. }: &Record| {
            (stamp.name.clone(), stamp.version.clone(), stamp.target, stamp.compiler.clone())
        };
        let hides_it = |other: &Entry| {
            other.record.automatic.is_none()
                && other.record.stamp.variant == entry.record.stamp.variant
                && identity(&other.record) == identity(&entry.record)
                && other.installed_at() > entry.installed_at()
        };
        if entry.record.automatic.is_some() || !self.contents().entries.iter().any(hides_it) {
            return Ok(());
        }
        let record = entry.folder.join(RECORD);
        files::write_atomically(&record, &files::read(&record)?)
    }

    /// Removes the entry in `folder`, unless someone else just has.
    pub fn remove(&self, folder: &Path) -> Result<()> {
        let bin = files::hidden_folder_beside(folder)?;
        match fs::rename(folder, bin.path().join("removed")) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            renamed => renamed.cannot("remove", folder),
        }
    }

    /// Deletes what killed processes left long ago.
    pub fn sweep(&self) {
        let is_old = |path: &PathBuf| {
            let changed = fs::symlink_metadata(path).and_then(|file| file.modified());
            changed.is_ok_and(|time| time + ABANDONED_AFTER < SystemTime::now())
        };
        let unfinished = |path: &PathBuf| files::name(path).starts_with(files::UNFINISHED);
        for path in self.children().into_iter().filter(unfinished).filter(is_old) {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
    }

    /// The folder of its entries.
    pub(crate) fn entries_folder(&self) -> PathBuf {
        self.folder.join(ENTRIES)
    }

    fn children(&self) -> Vec<PathBuf> {
        files::children(&self.entries_folder())
    }
}

impl std::fmt::Display for Added {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Installed => "installed",
            Self::Present => "present",
            Self::Repaired => "repaired",
        })
    }
}

fn is_hidden(path: &Path) -> bool {
    files::name(path).starts_with('.')
}

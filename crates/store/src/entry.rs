//! One variant in a store: a folder with its bitcode, its archive and a record of both.
//!
//! The record repeats the stamp, so that selection reads one small file for each variant. Nothing
//! is linked on the record's word: [`Entry::load`] checks the hashes, and the stamps in the code.

use crate::build::{self, Built};
use crate::library::{self, Library, Piece};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::stamp::Stamp;
use devrt_toolchain::files::{self, Bytes};
use devrt_toolchain::key::Key;
use semver::Version;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The record's name in an entry's folder.
pub const RECORD: &str = "entry.json";
const FORMAT: u32 = 1;
/// A record is under a kilobyte.
const MAX_RECORD: u64 = 64 << 10;

/// A variant in a store.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its folder, whose name means nothing.
    pub folder: PathBuf,
    /// What the folder should hold.
    pub record: Record,
}

/// The content of `entry.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The stamp of the build.
    pub stamp: Stamp,
    /// What it was built from, if a link built it because it found no runtime.
    pub automatic: Option<Recipe>,
    /// The form to inline.
    pub bitcode: Option<Part>,
    /// The form for machine code to call.
    pub archive: Option<Part>,
    /// The ptxas that assembled the archive.
    pub ptxas: Option<Version>,
}

/// A file of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    file: String,
    blake3: String,
}

/// Hashes of all that goes into an automatic build of the bundled runtime.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    /// The release of devrt, and the sources in it.
    pub sources: String,
    /// The compiler, the toolkit, the target and the variant.
    pub settings: String,
}

/// A folder whose record is of no use.
#[derive(Clone, Debug)]
pub struct Unreadable {
    /// The folder.
    pub folder: PathBuf,
    /// What is wrong with it.
    pub cause: String,
    /// Whether anything is wrong with the folder itself.
    pub fault: Fault,
}

/// Why a record is of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is not a record.
    Damaged,
    /// This process cannot read it, though another may.
    Inaccessible,
    /// A later devrt wrote it.
    Newer,
}

/// An entry that is not yet in a store.
pub struct Draft {
    /// Its record.
    pub record: Record,
    /// The content of each of the record's parts.
    contents: Vec<Bytes>,
}

impl Entry {
    /// Reads a folder's record. A folder without one is not an entry, or has just been removed.
    pub fn open(folder: PathBuf) -> Option<Result<Self, Unreadable>> {
        let mut text = Vec::with_capacity(2 << 10);
        let read = File::open(folder.join(RECORD))
            .and_then(|file| file.take(MAX_RECORD).read_to_end(&mut text));
        let record = match read {
            Ok(_) => Record::parse(&text),
            Err(cause) if is_gone(cause.kind()) => return None,
            Err(cause) => {
                Err((format!("its {RECORD} cannot be read: {cause}"), Fault::Inaccessible))
            }
        };
        Some(match record {
            Ok(record) => Ok(Self { folder, record }),
            Err((cause, fault)) => Err(Unreadable { folder, cause, fault }),
        })
    }

    /// Its code, or what is wrong with it.
    pub fn load(&self) -> Result<Library, String> {
        // A copy and not a mapping, so that the bytes that were hashed are the bytes that are
        // linked.
        let read = |part: &Part| match fs::read(self.folder.join(&part.file)) {
            Ok(bytes) => part.check(&bytes).map(|()| Bytes::new(bytes)),
            Err(cause) => Err(format!("{} cannot be read: {cause}", part.file)),
        };
        let contents = self.record.parts().map(read).collect::<Result<Vec<_>, _>>()?;
        self.record.library(&self.folder, &contents)
    }

    /// Whether it is still in its store.
    pub fn exists(&self) -> bool {
        self.folder.join(RECORD).exists()
    }

    /// When it was last installed.
    pub fn installed_at(&self) -> Option<SystemTime> {
        fs::metadata(self.folder.join(RECORD)).and_then(|record| record.modified()).ok()
    }

    /// Refuses the content of a file that was named by its path, if it is an entry's and has
    /// changed.
    pub(crate) fn check_file(path: &Path, bytes: &[u8]) -> Result<()> {
        let Some(Ok(entry)) = path.parent().and_then(|folder| Self::open(folder.into())) else {
            return Ok(());
        };
        let mut parts = entry.record.parts().filter(|part| part.file == files::name(path));
        parts
            .try_for_each(|part| part.check(bytes))
            .map_err(|cause| Diagnostic::damaged(path.display(), cause).into())
    }
}

/// On NFS, a file that another node removes while it is open here is "stale".
pub(crate) fn is_gone(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::StaleNetworkFileHandle
    )
}

impl Unreadable {
    /// The warning that it is passed over.
    pub fn warning(&self) -> Diagnostic {
        let warning = damage(&self.folder, &self.cause);
        match self.fault {
            Fault::Damaged => warning,
            Fault::Inaccessible => warning.help("ask its owner to make it readable"),
            Fault::Newer => warning.help("upgrade devrt"),
        }
    }
}

/// The warning for an entry that cannot be used.
pub(crate) fn damage(folder: &Path, cause: &str) -> Diagnostic {
    Diagnostic::new(Code::DamagedEntry, format!("{} is passed over: {cause}", folder.display()))
        .help("install it again, or delete it with `devrt remove --stale`")
}

impl Record {
    fn parse(text: &[u8]) -> Result<Self, (String, Fault)> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let record = serde_json::from_slice::<Self>(text);
        let format = match &record {
            Ok(record) => record.format,
            Err(_) => serde_json::from_slice(text).map_or(FORMAT, |Versioned { format }| format),
        };
        if format > FORMAT {
            return Err((
                format!("it has format {format}, which needs a newer devrt"),
                Fault::Newer,
            ));
        }
        let invalid =
            |cause: String| (format!("its {RECORD} is not valid: {cause}"), Fault::Damaged);
        let record = record.map_err(|cause| invalid(cause.to_string()))?;
        if record.parts().next().is_none() || record.parts().any(|part| part.file.contains('/')) {
            return Err(invalid("it must name files in its own folder".to_owned()));
        }
        Ok(record)
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.bitcode.iter().chain(&self.archive)
    }

    fn library(&self, folder: &Path, contents: &[Bytes]) -> Result<Library, String> {
        let mut pieces = Vec::new();
        for (part, bytes) in self.parts().zip(contents) {
            let own = library::parse(&folder.join(&part.file), bytes)
                .map_err(|error| error.diagnostics()[0].message.clone())?;
            let agrees = |piece: &Piece| {
                piece.stamp().is_some_and(|stamp| {
                    stamp.same_build(&self.stamp)
                        && (piece.is_bitcode() || stamp.ptxas == self.ptxas)
                })
            };
            if own.is_empty() || !own.iter().all(agrees) {
                return Err(format!("{} does not have the stamp that {RECORD} gives", part.file));
            }
            pieces.extend(own);
        }
        Ok(Library::of(pieces))
    }
}

impl Part {
    fn check(&self, bytes: &[u8]) -> Result<(), String> {
        if Key::of(bytes).hex(64) == self.blake3 {
            Ok(())
        } else {
            Err(format!("{} no longer matches its hash", self.file))
        }
    }
}

impl Draft {
    /// The entry for a stamp's bitcode, its archive, or both.
    pub(crate) fn new(
        stamp: &Stamp,
        bitcode: Option<Bytes>,
        archive: Option<Bytes>,
        ptxas: Option<Version>,
    ) -> Self {
        let part = |bytes: &Option<Bytes>, extension: &str| {
            let file = format!("{}.{extension}", plain(&stamp.name));
            bytes.as_ref().map(|bytes| Part { file, blake3: Key::of(&**bytes).hex(64) })
        };
        let record = Record {
            format: FORMAT,
            stamp: Stamp { ptxas: None, ..stamp.clone() },
            automatic: None,
            bitcode: part(&bitcode, "bc"),
            archive: part(&archive, "a"),
            ptxas,
        };
        Self { record, contents: bitcode.into_iter().chain(archive).collect() }
    }

    /// The entry for what was just built. It equals that for the same build's files.
    pub fn of_built(built: Built) -> Result<Self> {
        let stamps = Stamp::scan(&built.archive)
            .map_err(|cause| Diagnostic::damaged(&built.stamp, cause))?;
        let ptxas = stamps.into_iter().find_map(|stamp| stamp.ptxas);
        let (bitcode, archive) = (Bytes::new(built.bitcode), Bytes::new(built.archive));
        Ok(Self::new(&built.stamp, Some(bitcode), Some(archive), ptxas))
    }

    /// The entry for a build that was read from files, if it has a stamp.
    pub fn of_library(library: &Library) -> Result<Option<Self>> {
        let Some(stamp) = library.stamp() else { return Ok(None) };
        if let [_, second, ..] = library.bitcode.as_slice() {
            let message = format!("{} repeats the stamp of another member", second.label);
            return Err(Diagnostic::new(Code::UnsupportedOption, message)
                .help("install the files that `devrt build` wrote")
                .into());
        }
        let members = library.machine_code.iter().map(|piece| &*piece.bytes);
        let archive = (members.len() > 0)
            .then(|| build::archive_of(stamp, members).map(Bytes::new))
            .transpose()?;
        let bitcode = library.bitcode.first().map(|piece| piece.bytes.clone());
        Ok(Some(Self::new(stamp, bitcode, archive, library.ptxas().cloned())))
    }

    /// A name for its folder that no other content has.
    pub(crate) fn folder_name(&self) -> String {
        let Stamp { name, variant, version, compiler, target, .. } = &self.record.stamp;
        let variant = variant.as_ref().map(|variant| format!("-{variant}")).unwrap_or_default();
        let words = format!("{name}{variant}-{version}-clang{}-{target}", compiler.version);
        format!("{}-{}", plain(&words), Key::of(self.record_text()).hex(16))
    }

    /// Writes its files into a folder that nobody else sees yet.
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        for (part, bytes) in self.record.parts().zip(&self.contents) {
            files::write(&folder.join(&part.file), &**bytes)?;
        }
        files::write(&folder.join(RECORD), self.record_text())
    }

    /// Its code, labelled as being in `folder`.
    pub(crate) fn library(&self, folder: &Path) -> Result<Library> {
        let library = self.record.library(folder, &self.contents);
        library.map_err(|cause| Diagnostic::damaged(folder.display(), cause).into())
    }

    fn record_text(&self) -> String {
        serde_json::to_string_pretty(&self.record).expect("a record holds only text and numbers")
            + "\n"
    }
}

/// Text from a stamp, made safe as a file's name and as part of a makefile or a list of paths.
pub(crate) fn plain(text: &str) -> String {
    const LONGEST: usize = 200;
    let keep = |(at, c): (usize, char)| {
        if c.is_ascii_alphanumeric() || (at > 0 && "-.+".contains(c)) { c } else { '_' }
    };
    text.chars().take(LONGEST).enumerate().map(keep).collect()
}

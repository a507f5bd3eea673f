//! The database file: kernels in SQLite, each a zstd frame against one trained dictionary.
//!
//! A file is written whole and renamed into place, and never changes after. So readers take no
//! locks, which suits read-only and network file systems.

mod write;

pub use write::encode;

use crate::kernel::{Build, Kernel};
use devrt_diagnostic::{Code, Diagnostic, Error, IoContext, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde::Serialize;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use zstd::bulk::Decompressor;

/// "DVDB".
const APPLICATION_ID: i32 = 0x4456_4442;
const FORMAT: i32 = 1;
/// The most that a frame may unpack to.
const MAX_SIZE: u32 = 256 << 20;

const SCHEMA: &str = "\
CREATE TABLE builds(id INTEGER PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, \
target TEXT NOT NULL, compiler TEXT NOT NULL, cuda TEXT);
CREATE TABLE kernels(build INTEGER, configuration TEXT, image INTEGER NOT NULL, \
checksum BLOB NOT NULL, PRIMARY KEY(build, configuration)) WITHOUT ROWID;
CREATE TABLE images(id INTEGER PRIMARY KEY, size INTEGER NOT NULL, frame BLOB NOT NULL);
CREATE TABLE dictionary(size INTEGER NOT NULL, frame BLOB NOT NULL);";

type Fallible<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An open database file.
pub struct Database {
    path: PathBuf,
    connection: Connection,
    builds: Vec<(i64, Build)>,
    /// Made at the first hit, so that a file for another device costs little.
    decompressor: Option<Decompressor<'static>>,
}

/// A kernel without its image.
#[derive(Debug, Serialize)]
pub struct Entry {
    /// Where it comes from.
    #[serde(flatten)]
    pub build: Build,
    /// Its configuration.
    pub configuration: String,
    /// The size of its image.
    pub size: u32,
    /// The size of that when compressed. Kernels with one image share it.
    pub stored: u32,
}

impl Database {
    /// Opens a file to read.
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite would not say why it cannot open a file, and would wait on a pipe.
        let readable = fs::metadata(path).and_then(|file| match file.is_file() {
            true => File::open(path).and_then(|_| std::path::absolute(path)),
            false => Err(io::Error::other("it is not a regular file")),
        });
        let absolute = readable.cannot("read", path)?;
        let connect = || -> rusqlite::Result<_> {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let connection = Connection::open_with_flags_and_vfs(absolute, flags, c"unix-none")?;
            // In one transaction, queries do not look at the file again to see if it has changed.
            connection
                .execute_batch("PRAGMA trusted_schema = 0; PRAGMA cell_size_check = 1; BEGIN")?;
            let pragma = |name| connection.pragma_query_value(None, name, |row| row.get(0));
            let header: (i32, i32) = (pragma("application_id")?, pragma("user_version")?);
            Ok((connection, header))
        };
        let foreign = || Diagnostic::unexpected(path.display(), "a kernel database").into();
        let connection = match connect() {
            Ok((connection, (APPLICATION_ID, FORMAT))) => connection,
            Ok((_, (APPLICATION_ID, format))) => {
                let message = format!(
                    "{} has format {format}, but this devrt reads format {FORMAT}",
                    path.display()
                );
                return Err(Diagnostic::new(Code::DamagedInput, message).into());
            }
            Ok(_) => return Err(foreign()),
            Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::NotADatabase) => {
                return Err(foreign());
            }
            Err(cause) => return Err(damaged(path, cause.into())),
        };
        let query = "SELECT id, name, source, target, compiler, cuda FROM builds ORDER BY id";
        let builds = rows(&connection, query, |row| Ok((row.get(0)?, build(row)?)));
        let builds = builds.map_err(|cause| damaged(path, cause))?;
        Ok(Self { path: path.to_owned(), connection, builds, decompressor: None })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The builds that it has kernels of.
    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        self.builds.iter().map(|(_, build)| build)
    }

    /// What it holds, in the order of the keys.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let query = "SELECT build, configuration, size, length(frame) FROM kernels \
                     LEFT JOIN images ON id = image ORDER BY build, configuration";
        let entry = |row: &Row<'_>| {
            let id: i64 = row.get(0)?;
            let (_, build) =
                self.builds.iter().find(|(own, _)| *own == id).ok_or("a build is missing")?;
            let (configuration, size, stored) = (row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Entry { build: build.clone(), configuration, size, stored })
        };
        rows(&self.connection, query, entry).map_err(|cause| damaged(&self.path, cause))
    }

    /// Every kernel, checked.
    pub fn kernels(&mut self) -> Result<Vec<Kernel>> {
        let entries = self.entries()?;
        let kernel = |entry: &Entry| {
            let found = self.get(&entry.build, &entry.configuration)?;
            found.ok_or_else(|| damaged(&self.path, "its index is out of order".into()))
        };
        entries.iter().map(kernel).collect()
    }

    /// One kernel, if it is there. A damaged one is an error.
    pub fn get(&mut self, build: &Build, configuration: &str) -> Result<Option<Kernel>> {
        self.fetch(build, configuration).map_err(|cause| damaged(&self.path, cause))
    }

    fn fetch(&mut self, build: &Build, configuration: &str) -> Fallible<Option<Kernel>> {
        let Some((id, _)) = self.builds.iter().find(|(_, own)| own == build) else {
            return Ok(None);
        };
        let mut query = self.connection.prepare_cached(
            "SELECT size, frame, checksum FROM kernels LEFT JOIN images ON id = image \
             WHERE build = ? AND configuration = ?",
        )?;
        let mut found = query.query((id, configuration))?;
        let Some(row) = found.next()? else { return Ok(None) };
        let decompressor = match &mut self.decompressor {
            Some(decompressor) => decompressor,
            unmade => {
                let plain = |row: &Row<'_>| unpack(&mut Decompressor::new()?, row);
                let dictionary =
                    rows(&self.connection, "SELECT size, frame FROM dictionary", plain)?.pop();
                unmade.insert(Decompressor::with_dictionary(&dictionary.unwrap_or_default())?)
            }
        };
        let image = unpack(decompressor, row)?;
        let kernel =
            Kernel { build: build.clone(), configuration: configuration.to_owned(), image };
        if row.get_ref(2)?.as_blob()? != kernel.checksum() {
            return Err(format!("the checksum of {configuration} is wrong").into());
        }
        Ok(Some(kernel))
    }
}

fn rows<T>(
    connection: &Connection,
    query: &str,
    read: impl Fn(&Row<'_>) -> Fallible<T>,
) -> Fallible<Vec<T>> {
    connection.prepare(query)?.query_and_then([], read)?.collect()
}

/// The content of a row that starts with a size and a frame.
fn unpack(decompressor: &mut Decompressor<'_>, row: &Row<'_>) -> Fallible<Vec<u8>> {
    let size = row.get::<_, u32>(0)?.min(MAX_SIZE);
    Ok(decompressor.decompress(row.get_ref(1)?.as_blob()?, size as usize)?)
}

fn build(row: &Row<'_>) -> Fallible<Build> {
    let text = |index| row.get::<_, String>(index);
    Ok(Build {
        // It becomes part of a file's name.
        name: crate::columns::Identifier::try_from(text(1)?)?.to_string(),
        source: text(2)?,
        target: text(3)?.parse()?,
        compiler: text(4)?.parse()?,
        cuda: row.get::<_, Option<String>>(5)?.map(|version| version.parse()).transpose()?,
    })
}

fn damaged(path: &Path, cause: Box<dyn std::error::Error + Send + Sync>) -> Error {
    Diagnostic::damaged(path.display(), cause).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use devrt_toolchain::files;

    /// Forty kernels with twenty images, which share most of their bytes.
    fn kernels() -> Vec<Kernel> {
        let mut rng = fastrand::Rng::with_seed(1);
        let common: Vec<u8> = (0..400).map(|_| rng.u8(..)).collect();
        let build = Build {
            name: "k".to_owned(),
            source: "0123".to_owned(),
            target: "sm_90".parse().unwrap(),
            compiler: "22.1.8".parse().unwrap(),
            cuda: "13.0.88".parse().ok(),
        };
        let kernel = |n: u8| Kernel {
            build: build.clone(),
            configuration: format!("n={n}"),
            image: [&common[..], &[n / 2; 900]].concat(),
        };
        (10..50).map(kernel).collect()
    }

    #[test]
    fn a_file_depends_on_the_set_of_kernels_alone() {
        let (kernels, folder) = (kernels(), files::scratch_folder().unwrap());
        let (bytes, path) = (encode(&kernels).unwrap(), folder.path().join("file:k?.db"));
        let shuffled: Vec<Kernel> = kernels.iter().rev().chain(&kernels[..3]).cloned().collect();
        assert!(encode(&shuffled).unwrap() == bytes);

        files::write(&path, bytes).unwrap();
        let mut database = Database::open(&path).unwrap();
        assert!(database.kernels().unwrap() == kernels);
        assert_eq!(database.get(&kernels[0].build, "n=9").unwrap(), None);
        let count = |table: &str| -> u32 {
            let query = format!("SELECT count(*) FROM {table}");
            database.connection.query_row(&query, [], |row| row.get(0)).unwrap()
        };
        assert_eq!((count("images"), count("dictionary")), (20, 1));
    }

    #[test]
    fn a_damaged_file_never_gives_a_wrong_kernel() {
        let (kernels, folder) = (kernels(), files::scratch_folder().unwrap());
        let (whole, path) = (encode(&kernels).unwrap(), folder.path().join("k.db"));
        let (mut rng, mut refusals) = (fastrand::Rng::with_seed(2), 0);
        for round in 0..200 {
            let (mut bytes, position) = (whole.clone(), rng.usize(..whole.len()));
            if round % 10 == 0 {
                bytes.truncate(position)
            } else {
                bytes[position] ^= 1 << rng.u8(..8)
            }
            files::write(&path, bytes).unwrap();
            match Database::open(&path).and_then(|mut database| database.kernels()) {
                Ok(found) => assert!(found.iter().all(|kernel| kernels.contains(kernel))),
                Err(_) => refusals += 1,
            }
        }
        assert!(refusals > 50, "{refusals}");
    }
}

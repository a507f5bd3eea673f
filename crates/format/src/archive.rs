//! Static archives.

use crate::{FileKind, Malformed, Result, text};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader};
use object::read::archive::ArchiveFile;
use std::io;

/// A member of an archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member<'data> {
    /// Its name. In a thin archive that is a path, relative to the archive's folder.
    pub name: String,
    /// Its content, unless the archive is thin.
    pub bytes: Option<&'data [u8]>,
}

/// The members of an archive, in order.
pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let archive = ArchiveFile::parse(bytes)?;
    // A cut inside the symbol table, or between two members, shows only there.
    for symbol in archive.symbols()?.into_iter().flatten() {
        if symbol?.offset().0 >= bytes.len() as u64 {
            return Err(Malformed("its symbol table lists members beyond its end".to_owned()));
        }
    }
    archive
        .members()
        .map(|member| {
            let member = member?;
            let name = text(member.name());
            let cut_short = |_| Malformed(format!("it ends inside its member {name}"));
            let bytes =
                (!member.is_thin()).then(|| member.data(bytes)).transpose().map_err(cut_short)?;
            Ok(Member { name, bytes })
        })
        .collect()
}

/// Whether an archive's symbol table has a name that starts with `prefix`.
pub fn defines_prefix(bytes: &[u8], prefix: &str) -> bool {
    let symbols = ArchiveFile::parse(bytes).ok().and_then(|archive| archive.symbols().ok()?);
    symbols
        .into_iter()
        .flatten()
        .map_while(|symbol| symbol.ok())
        .any(|symbol| symbol.name().starts_with(prefix.as_bytes()))
}

/// A GNU archive of named members, with a symbol table and no dates or owners.
pub fn write(members: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    static READER: ObjectReader = ObjectReader { get_symbols: symbols, ..DEFAULT_OBJECT_READER };
    let members: Vec<NewArchiveMember<'_>> = members
        .iter()
        .map(|&(name, bytes)| NewArchiveMember::new(bytes, &READER, name.to_owned()))
        .collect();
    let mut out = io::Cursor::new(Vec::new());
    ar_archive_writer::write_archive_to_stream(&mut out, &members, ArchiveKind::Gnu, false, None)?;
    Ok(out.into_inner())
}

fn symbols(bytes: &[u8], add: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
    if !matches!(FileKind::of(bytes), FileKind::Bitcode | FileKind::Cubin | FileKind::Object) {
        return Ok(false);
    }
    let names = crate::exported_names(bytes).map_err(io::Error::other)?;
    names.iter().try_for_each(|name| add(name.as_bytes())).map(|()| true)
}

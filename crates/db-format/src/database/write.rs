//! Makes the bytes of a database file.

use super::{APPLICATION_ID, FORMAT, Fallible, MAX_SIZE, SCHEMA};
use crate::kernel::{Build, Kernel};
use devrt_diagnostic::{Code, Diagnostic, Result};
use rusqlite::{Connection, MAIN_DB};
use std::collections::{BTreeMap, HashMap};
use zstd::bulk::Compressor;
use zstd::zstd_safe::zstd_sys::{ZDICT_fastCover_params_t, ZDICT_trainFromBuffer_fastCover};

const LEVEL: i32 = 19;
/// With fewer images, a dictionary costs more than it saves.
const MIN_SAMPLES: usize = 12;
/// The first lookup unpacks it, at about a millisecond a megabyte.
const MAX_DICTIONARY_SIZE: usize = 4 << 20;

/// A database of `kernels`. Of two with one key, the later wins; their order is otherwise
/// immaterial.
pub fn encode(kernels: &[Kernel]) -> Result<Vec<u8>> {
    let mut builds: BTreeMap<&Build, BTreeMap<&str, &Kernel>> = BTreeMap::new();
    for kernel in kernels {
        builds.entry(&kernel.build).or_default().insert(&kernel.configuration, kernel);
    }
    fill(&builds).map_err(|cause| {
        Diagnostic::new(Code::Io, format!("cannot make a kernel database: {cause}")).into()
    })
}

fn fill(builds: &BTreeMap<&Build, BTreeMap<&str, &Kernel>>) -> Fallible<Vec<u8>> {
    let (mut images, mut ids) = (Vec::new(), HashMap::new());
    for kernel in builds.values().flat_map(BTreeMap::values) {
        ids.entry(&kernel.image).or_insert_with(|| {
            images.push(kernel.image.as_slice());
            images.len() as i64
        });
    }
    if images.iter().any(|image| image.len() > MAX_SIZE as usize) {
        return Err("an image is larger than 256 MiB".into());
    }
    let dictionary = train(&images);
    let mut compressor = Compressor::with_dictionary(LEVEL, &dictionary)?;
    let frames = images.iter().map(|image| compressor.compress(image));
    let frames = frames.collect::<Result<Vec<_>, _>>()?;

    // Small pages waste the space that the next frame does not fit in. Large ones waste the end of
    // each table.
    let stored: usize = frames.iter().map(Vec::len).sum();
    let page_size = (stored / 64).next_power_of_two().clamp(512, 16 << 10);
    let mut connection = Connection::open_in_memory()?;
    connection.execute_batch(&format!(
        "PRAGMA page_size = {page_size}; PRAGMA application_id = {APPLICATION_ID}; \
         PRAGMA user_version = {FORMAT}; BEGIN; {SCHEMA}"
    ))?;
    for (id, (build, kernels)) in (1..).zip(builds) {
        let Build { name, source, target, compiler, cuda } = build;
        let cuda = cuda.as_ref().map(ToString::to_string);
        let row = (id, name, source, target.to_string(), compiler.to_string(), cuda);
        connection.execute("INSERT INTO builds VALUES (?, ?, ?, ?, ?, ?)", row)?;
        let mut insert = connection.prepare("INSERT INTO kernels VALUES (?, ?, ?, ?)")?;
        for (configuration, kernel) in kernels {
            insert.execute((id, configuration, ids[&kernel.image], kernel.checksum()))?;
        }
    }
    for (id, (image, frame)) in (1..).zip(images.iter().zip(frames)) {
        let mut insert = connection.prepare_cached("INSERT INTO images VALUES (?, ?, ?)")?;
        insert.execute((id, image.len() as u32, frame))?;
    }
    if !dictionary.is_empty() {
        let row = (dictionary.len() as u32, zstd::bulk::compress(&dictionary, LEVEL)?);
        connection.execute("INSERT INTO dictionary VALUES (?, ?)", row)?;
    }
    // Vacuuming packs the index's pages.
    connection.execute_batch("COMMIT; VACUUM")?;
    Ok(connection.serialize(MAIN_DB)?.to_vec())
}

/// A dictionary for `images`; empty if they are too few or too small to learn from.
///
/// It is far larger than the hundredth that zstd advises. Specializations share long runs of code
/// with only a few others, and the dictionary is stored compressed.
fn train(images: &[&[u8]]) -> Vec<u8> {
    if images.len() < MIN_SAMPLES {
        return Vec::new();
    }
    let (samples, sizes) =
        (images.concat(), Vec::from_iter(images.iter().map(|image| image.len())));
    let mut dictionary = vec![0u8; (samples.len() / 8).min(MAX_DICTIONARY_SIZE)];
    // The safe interface searches for the segment size itself. It judges at a low level, where a
    // large dictionary is mostly out of reach, and so picks one that doubles the frames.
    // SAFETY: zero is the default of each parameter, and the sizes describe the buffers.
    let size = unsafe {
        let parameters = ZDICT_fastCover_params_t { k: 2000, d: 8, ..std::mem::zeroed() };
        ZDICT_trainFromBuffer_fastCover(
            dictionary.as_mut_ptr().cast(),
            dictionary.len(),
            samples.as_ptr().cast(),
            sizes.as_ptr(),
            sizes.len() as u32,
            parameters,
        )
    };
    // An error code is a huge size.
    dictionary.truncate(if size > dictionary.len() { 0 } else { size });
    dictionary
}

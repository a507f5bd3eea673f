//! What a tool says about itself, kept in `DEVRT_HOME`. Asking again would cost a small link a
//! quarter of its time.

use crate::files;
use crate::key::Key;
use crate::places;
use devrt_diagnostic::Result;
use devrt_format::FileKind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

/// The answer that `ask` gives about the tool at `path`, from memory if the tool is unchanged.
///
/// A script may run another tool tomorrow and look the same, so it is always asked; as is anything
/// whose answer is not `lasting`.
pub(crate) fn recall<T: Serialize + DeserializeOwned>(
    path: &Path,
    ask: impl FnOnce() -> Result<T>,
    lasting: impl FnOnce(&T) -> bool,
) -> Result<T> {
    let key =
        Key::of(env!("CARGO_PKG_VERSION")).and(path.as_os_str().as_encoded_bytes()).and_tool(path);
    let Ok(home) = places::home() else { return ask() };
    let memo = home.join("tools").join(format!("{}.json", key.hex(16)));
    if let Some(answer) =
        files::read(&memo).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok())
    {
        return Ok(answer);
    }
    let answer = ask()?;
    let is_program = files::read(path).is_ok_and(|bytes| FileKind::of(&bytes) == FileKind::Binary);
    if is_program
        && lasting(&answer)
        && let Ok(bytes) = serde_json::to_vec(&answer)
    {
        // A store that cannot be written only makes this slower.
        let _ = files::write_atomically(&memo, &bytes);
    }
    Ok(answer)
}

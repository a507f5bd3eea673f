//! Files that many tests need, made once in a run by whichever test asks first.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{Case, scratch};

/// A script's folder or the transcript of its failure, once it has run.
type Slot = Arc<OnceLock<Result<PathBuf, String>>>;

static MADE: Mutex<BTreeMap<(u32, String), Slot>> = Mutex::new(BTreeMap::new());

/// The folder in which `script` has run under this clang major. Tests must not change it.
pub(super) fn made_by(major: u32, script: &str) -> PathBuf {
    static FOLDERS: AtomicUsize = AtomicUsize::new(0);
    let slot = MADE.lock().unwrap().entry((major, script.to_owned())).or_default().clone();
    let made = slot.get_or_init(|| {
        let number = FOLDERS.fetch_add(1, Ordering::Relaxed);
        let case = Case::new(major, scratch().join(format!("shared/{number}")));
        let succeeded = case.sh(script).status == Some(0);
        if succeeded { Ok(case.path("")) } else { Err(case.transcript()) }
    });
    made.clone().unwrap_or_else(|transcript| panic!("a shared file failed to build {transcript}"))
}

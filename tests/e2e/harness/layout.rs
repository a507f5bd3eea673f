//! Where the first offload container of a host file lies, read without devrt's own parser.

use std::ops::Range;

/// Offsets in the file.
pub(crate) struct Layout {
    pub(crate) container: usize,
    /// The field that holds the size of the image.
    pub(crate) image_size: usize,
    pub(crate) image: Range<usize>,
}

impl Layout {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let field = |at: usize| usize::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
        let container = memchr::memmem::find(bytes, b"\x10\xff\x10\xad").unwrap();
        let entry = container + field(container + 16);
        let start = container + field(entry + 24);
        Self { container, image_size: entry + 32, image: start..start + field(entry + 32) }
    }
}

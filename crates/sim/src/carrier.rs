//! Carries PTX text through `ptxas` and `nvlink` as the contents of a global variable.
//!
//! The text is stored as plain bytes with no checksum, so that a tool which renames a kernel in a
//! cubin by replacing bytes renames it here too. The variable is private to its module, so two
//! such copies of one cubin can be linked together.

use std::fmt::Write;

/// Starts the text, which ends at the next NUL.
const MARKER: &[u8] = b"\x7fdevrt-sim PTX\x01\n";

/// Returns `ptx` followed by a variable that holds `ptx`. Line numbers are unchanged.
pub fn embed(ptx: &[u8]) -> Vec<u8> {
    let mut contents = [MARKER, ptx, b"\0"].concat();
    contents.resize(contents.len().next_multiple_of(8), 0);
    // The time that ptxas takes grows with the number of elements, so they are wide.
    let (words, _) = contents.as_chunks::<8>();
    let mut variable = format!("\n.global .align 8 .u64 __devrt_sim_ptx[{}] = {{", words.len());
    for (index, word) in words.iter().enumerate() {
        let comma = if index == 0 { "" } else { "," };
        let newline = if index % 64 == 0 { "\n" } else { "" };
        write!(variable, "{comma}{newline}{:#x}", u64::from_le_bytes(*word))
            .expect("writing to a string cannot fail");
    }
    [ptx, variable.as_bytes(), b"};\n"].concat()
}

/// The PTX modules in a linked image's data, in link order.
pub(crate) fn extract(data: &[u8]) -> Vec<String> {
    memchr::memmem::find_iter(data, MARKER)
        .map(|start| {
            let text = &data[start + MARKER.len()..];
            let end = memchr::memchr(0, text).unwrap_or(text.len());
            String::from_utf8_lossy(&text[..end]).into_owned()
        })
        .collect()
}

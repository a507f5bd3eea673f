//! The bundled OpenMP device runtime, as source text for `devrt` to embed.
//!
//! The runtime is C++ because the user's clang must compile it; see `docs/runtime-design.md`.

/// Each file's path relative to the manifest, and its contents. Includes `runtime.toml`.
pub const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

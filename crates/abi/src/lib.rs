//! Interfaces of device modules, and the rules for linking them.
//!
//! Versions are not enough, since a file can be rebuilt under its old stamp; nor are signatures,
//! since a compiler can change what an argument means. So [`provenance`] and [`release`] judge
//! where things come from, and [`structure`] judges what they contain. Nothing here does I/O.

pub mod digest;
pub mod module;
pub mod notes;
pub mod provenance;
pub mod release;
pub mod structure;

//! Builds, keeps and selects device runtimes and libraries.
//!
//! A [`store`] is a folder of [`entry`] folders. [`lookup`] gathers the candidates for a link, from
//! the stores or from files that the user names, and [`select`] judges them all by one set of
//! rules.

pub mod adopt;
pub mod build;
pub mod bundled;
pub mod entry;
pub mod library;
pub mod lookup;
pub mod manifest;
pub mod query;
pub mod select;
pub mod stock;
pub mod store;

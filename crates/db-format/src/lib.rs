//! What the builder and the loader of kernel databases share: the manifest that declares a family
//! of kernels, the configurations that it allows, and the SQLite file that holds their images.

pub mod columns;
pub mod database;
pub mod kernel;
pub mod manifest;

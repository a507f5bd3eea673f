//! Finds and runs the tools around devrt: clang, CUDA and the OpenMP host libraries.
//!
//! Also the few operating-system services that every job needs: files, processes and threads.

pub mod arguments;
pub mod cache;
pub mod clang;
pub mod cuda;
pub mod files;
pub mod interrupt;
pub mod jobs;
pub mod key;
mod memo;
pub mod openmp;
pub mod places;
pub mod process;

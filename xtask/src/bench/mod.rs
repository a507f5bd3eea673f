//! The benchmarks. Links and kernels are measured beside stock clang 19, in one run on one machine.
//!
//! clang 19 is the peer because it is the newest release for which Debian has a device runtime.

mod builder;
pub mod commands;
pub mod generate;
pub mod kernels;
mod links;
mod measure;

pub use links::{Options, run};

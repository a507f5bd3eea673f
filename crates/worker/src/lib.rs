//! The protocol of the LLVM workers, and a pool of them.
//!
//! A worker is a single-threaded process that holds one LLVM major. devrt keeps the policy, and a
//! worker only answers requests; so a link that the cache can serve never loads LLVM, and a crash
//! inside LLVM is pinned on the one request that was in flight.

mod pool;
pub mod protocol;

pub use pool::Pool;

//! Baselines of a device library's interface, and what changed between two of them.
//!
//! [`read`] turns bitcode, archives, folders or a committed text into a [`Baseline`]. [`diff`] is a
//! pure function of two. Where the linker has a rule, it asks that rule whether code that was
//! compiled against the old release would be accepted with the new one.

mod baseline;
mod change;
mod diff;
mod layouts;
mod read;
mod rules;
mod version;

pub use baseline::Baseline;
pub use diff::diff;
pub use read::read;

//! One module for each command.

pub(crate) mod abi;
pub(crate) mod build;
pub(crate) mod cache;
pub(crate) mod check;
pub(crate) mod config;
pub(crate) mod db;
pub(crate) mod devices;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod inspect;
pub(crate) mod install;
pub(crate) mod link;
pub(crate) mod list;
pub(crate) mod manual;
pub(crate) mod remove;
mod shared;
pub(crate) mod which;

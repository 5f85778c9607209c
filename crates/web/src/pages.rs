//! One module for each kind of page.

pub mod action;
pub mod component;
pub mod diff;
pub mod failure;
mod filters;
pub mod fleet;
pub mod graph;
mod heading;
pub mod list;
pub mod object;
pub mod stale;

//! Drives the life cycle through a simulated world, which has no I/O and its own clock.
//!
//! `world.rs` plays the reconciler and `executor.rs` carries out its steps. `promises.rs` checks every
//! write. The tables each try the transitions of one subject, and `random.rs` tries random sequences.

mod action;
mod chart_tests;
mod content;
mod delete_hooks;
mod executor;
mod faults;
mod health;
mod hold_promises;
mod holds;
mod hooks;
mod leader;
mod lookups;
mod promises;
mod promotions;
mod random;
mod read_sets;
mod records;
mod removal;
mod rollbacks;
mod rollouts;
mod table;
mod waves;
mod windows;
mod world;

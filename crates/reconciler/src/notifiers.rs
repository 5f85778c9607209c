//! Runs the Notifiers.

use std::sync::Arc;

use crate::context::Context;

/// Runs for one term of leadership, and is dropped at its end.
pub async fn run(_context: Arc<Context>) {}

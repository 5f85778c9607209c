//! Ends a command that renders on SIGINT or SIGTERM, and leaves nothing behind.
//!
//! A render has age keys and decrypted files in temporary folders, and programs in process groups
//! of their own. Dropping its future removes those. The default action of a signal would not.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::exit::{Exit, INTERRUPTED, TERMINATED};

/// Runs `work`, or drops it on a signal and fails with an [`Exit`]. After `work`, a signal ends the
/// process at once. So call this only once, and read standard input before.
pub async fn until_signal<T>(work: impl Future<Output = T>) -> Result<T> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let (sender, mut signalled) = oneshot::channel();
    tokio::spawn(async move {
        let code = tokio::select! {
            Some(()) = interrupt.recv() => INTERRUPTED,
            Some(()) = terminate.recv() => TERMINATED,
            else => return,
        };
        if sender.send(code).is_err() {
            std::process::exit(code.into());
        }
    });
    let output = tokio::select! {
        Ok(code) = &mut signalled => return Err(Exit::silent(code).into()),
        output = work => output,
    };
    signalled.close();
    signalled.try_recv().map_or(Ok(output), |code| Err(Exit::silent(code).into()))
}

//! The `freshet` binary: the three services, and the commands that people run.
//!
//! Each command has a module with its flags and a `run` method. A command parses its flags, calls
//! `freshet-ops` or `freshet-migrate` for the data, and prints the result. The decisions are in those
//! crates. A service command builds the service's listeners and clients, and hands them over.

mod approve;
mod cache_access;
mod check;
mod command;
mod create;
mod diff;
mod digest;
mod exit;
mod health;
mod history;
mod import;
mod init;
mod input;
mod interrupt;
mod invalidate;
mod output;
mod pause;
mod process;
mod ready;
mod render;
mod rollback;
mod run;
mod services;
mod session;
mod status;
mod suspend;
mod takeover;
mod tree;
mod ui;
mod wait;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if init::is_process_one() { init::supervise().unwrap_or_else(report) } else { run() }
}

#[tokio::main]
async fn run() -> ExitCode {
    // Without a default provider, kube and redis would panic if a second provider were linked in.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let outcome = Box::pin(command::Command::parse().run()).await;
    outcome.map_or_else(report, |()| ExitCode::SUCCESS)
}

fn report(error: anyhow::Error) -> ExitCode {
    let Exit { code, error } = Exit::of(error);
    if let Some(error) = error {
        let lines = freshet_service::with_causes(error.as_ref());
        eprintln!(
            "error: {}",
            lines.lines().map(output::escape_controls).collect::<Vec<_>>().join("\n")
        );
    }
    code.into()
}

//! `freshet`: the three services, and the commands that people run.

mod approve;
mod check;
mod command;
mod create;
mod diff;
mod digest;
mod exit;
mod history;
mod import;
mod input;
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
mod stack;
mod status;
mod suspend;
mod takeover;
mod tree;
mod wait;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    // With no default, kube and redis panic if a second provider is ever linked in.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let Err(error) = command::Command::parse().run().await else { return ExitCode::SUCCESS };
    let Exit(code, error) = error.downcast().unwrap_or_else(|error| Exit(1, Some(error)));
    if let Some(error) = error {
        let lines = freshet_service::with_causes(error.as_ref());
        eprintln!("error: {}", lines.lines().map(output::printable).collect::<Vec<_>>().join("\n"));
    }
    code.into()
}

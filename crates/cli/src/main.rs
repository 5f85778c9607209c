//! `freshet`: the three services, and the commands that people run. This crate only wires.

mod command;
mod digest;
mod import;
mod input;
mod invalidate;
mod output;
mod process;
mod ready;
mod render;
mod run;
mod services;
mod takeover;

use std::process::ExitCode;

use clap::Parser;

#[tokio::main]
async fn main() -> ExitCode {
    // With no default, kube and redis panic if a second provider is ever linked in.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match command::Command::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<process::Logged>() => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {}", freshet_service::with_causes(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

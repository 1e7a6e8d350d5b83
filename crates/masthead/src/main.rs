//! The command line: parse, call, print.

mod commands;
mod config_file;
mod network;
mod output;
mod progress;
mod table_options;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The ranking path allocates on one thread what the journal frees on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Picks the stories for each slot of a page, and learns from clicks within seconds.
#[derive(Parser)]
#[command(name = "masthead", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a sample news site with simulated readers, beside the console
    Demo(commands::demo::Arguments),
    /// Run the server
    Serve(commands::serve::Arguments),
    /// Send a table of items to a running server
    Items(commands::items::Arguments),
    /// Write a server's journal as an impression table
    Export(commands::export::Arguments),
    /// Check a data folder for damage
    Verify(commands::verify::Arguments),
    /// Copy a data folder to another, or to S3-compatible storage
    Backup(commands::backup::Backup),
    /// Make a data folder from a backup
    Restore(commands::backup::Restore),
    /// Warm a new server from an old log
    Import(commands::import::Arguments),
    /// Name what is wrong with a log
    Check(commands::check::Arguments),
    /// Estimate what each policy would have got on a log
    Evaluate(Box<commands::evaluate::Arguments>),
    /// Run policies on simulated traffic
    Simulate(commands::simulate::Arguments),
    /// Put users into segments
    Segment(commands::segment::Arguments),
    /// Fit a model to ratings or clicks
    Train(commands::train::Arguments),
    /// Predict observations with a trained model
    Predict(commands::predict::Arguments),
    /// Trade a few clicks for the value that follows them
    Shape(commands::shape::Arguments),
    #[command(hide = true, name = masthead_server::TRAINER_COMMAND)]
    Trainer { data: PathBuf, model: String, seed: u64 },
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // A log line that cannot be written, as on a full disk, must not bring its thread down.
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    let result = match command {
        Command::Demo(arguments) => commands::demo::run(arguments),
        Command::Serve(arguments) => commands::serve::run(arguments),
        Command::Items(arguments) => commands::items::run(arguments),
        Command::Export(arguments) => commands::export::run(arguments),
        Command::Verify(arguments) => commands::verify::run(arguments),
        Command::Backup(arguments) => commands::backup::back_up(arguments),
        Command::Restore(arguments) => commands::backup::restore(arguments),
        Command::Import(arguments) => commands::import::run(arguments),
        Command::Check(arguments) => commands::check::run(arguments),
        Command::Evaluate(arguments) => commands::evaluate::run(*arguments),
        Command::Simulate(arguments) => commands::simulate::run(arguments),
        Command::Segment(arguments) => commands::segment::run(arguments),
        Command::Train(arguments) => commands::train::run(arguments),
        Command::Predict(arguments) => commands::predict::run(arguments),
        Command::Shape(arguments) => commands::shape::run(arguments),
        Command::Trainer { data, model, seed } => {
            masthead_server::train_for_server(&data, &model, seed).map_err(anyhow::Error::msg)
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

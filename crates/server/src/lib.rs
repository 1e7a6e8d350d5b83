//! The server: the engine and the store on their own threads, behind an HTTP API.
//!
//! Handlers rank from an immutable [`masthead_engine::Ranker`] and queue what they decide. The writer thread makes it
//! durable, and the learner thread folds it into the state and publishes the next ranker.

mod access;
mod alarms;
mod clock;
mod demo;
mod feeds;
mod guards;
mod health;
mod http;
mod journal;
mod learner;
mod metrics;
mod node;
mod outbound;
mod server;
mod service;
mod symptoms;
mod threads;
mod tokens;
mod trainer;
mod user_token;
mod webhook;
mod workshop;

pub use demo::{Demo, DemoError};
pub use http::Problem;
pub use outbound::http_settings;
pub use server::{Options, Server, StartError, stop_signal};
pub use service::Service;
pub use trainer::{TRAINER_COMMAND, train_for_server};

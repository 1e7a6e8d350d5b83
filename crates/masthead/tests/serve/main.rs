//! `masthead serve`, as a real process over real HTTP.

mod access;
mod api;
mod client;
mod durability;
mod export;
mod limits;
mod models;
mod process;
mod retraining;
mod rules;
mod trained;

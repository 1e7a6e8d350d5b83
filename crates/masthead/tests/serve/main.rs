//! `masthead serve`, as a real process over real HTTP.

mod access;
mod accounts;
mod api;
mod client;
mod durability;
mod export;
mod feeds;
mod forgetting;
mod guards;
mod health;
mod import;
mod limits;
mod mock;
mod models;
mod overview;
mod process;
mod retraining;
mod rules;
mod trained;

//! `masthead serve`, as a real process over real HTTP. With `MASTHEAD_TEST_ON_NATS` set, each server is a cluster of one.

mod access;
mod accounts;
mod api;
mod client;
mod cluster;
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
mod nats;
mod overview;
mod process;
mod releases;
mod retraining;
mod rules;
mod trained;

//! `--server`: the commands that go through the dashboard's JSON API, and need no rights in a cluster.

mod client;
pub(crate) mod commands;
mod credentials;
pub(crate) mod login;

pub(crate) use client::Server;

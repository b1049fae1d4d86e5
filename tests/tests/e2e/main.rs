//! End-to-end tests. They share one control plane and take turns on it, because ClusterNap acts on a whole cluster.
#![cfg(test)]

mod commands;
mod conformance;
mod dashboard;
mod eks;
mod faults;
mod gitops;
mod helm;
mod import;
mod kinds;
mod lab;
mod lambda;
mod ledger;
mod role;
mod savings;
mod skips;
mod slack;
mod sleeping;
mod webhook;

//! End-to-end tests. They share one control plane and take turns on it, because ClusterNap acts on a whole cluster.
#![cfg(test)]

mod claims;
mod clocks;
mod commands;
mod conflicts;
mod conformance;
mod dashboard;
mod eks;
mod failed_reads;
mod faults;
mod floods;
mod gitops;
mod helm;
mod import;
mod kinds;
mod lab;
mod lambda;
mod ledger;
mod role;
mod savings;
mod silence;
mod skips;
mod slack;
mod sleeping;
mod waiting;
mod webhook;

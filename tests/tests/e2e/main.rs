//! End-to-end tests. They share one control plane and take turns on it, because ClusterNap acts on a whole cluster.
#![cfg(test)]

mod claims;
mod clocks;
mod commands;
mod conflicts;
mod conformance;
mod dashboard;
mod dependencies;
mod eks;
mod failed_reads;
mod faults;
mod field_kinds;
mod floods;
mod gitops;
mod helm;
mod idle;
mod ignored_keys;
mod import;
mod kinds;
mod lab;
mod lambda;
mod ledger;
mod night_work;
mod own_hours;
mod role;
mod savings;
mod selections;
mod silence;
mod sizes;
mod skips;
mod slack;
mod sleeping;
mod waiting;
mod wake_page;
mod webhook;

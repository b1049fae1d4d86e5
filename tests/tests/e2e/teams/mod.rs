//! What a team does for itself, and what it is told.

mod api;
mod mornings;
mod pages;
mod plans;
mod slack;

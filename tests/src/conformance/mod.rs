//! The conformance suite: takes each set-up of `tests/conformance.yaml` through a night, a deploy and a wake.
//!
//! The same code runs against the real controllers and against the stand-ins.

mod checks;
pub mod controllers;
mod manifests;
mod night;
pub mod nodes;
mod scene;
mod stage;
pub mod story;
mod table;

pub use night::run_table;
pub use stage::Stage;

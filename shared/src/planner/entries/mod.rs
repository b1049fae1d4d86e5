//! Moves the entries of a record through a sleep and a wake. `transition` is the table of every change of stage.

mod aws;
mod broken_before;
pub(crate) mod draft;
pub(crate) mod dry_run;
mod kubernetes;
mod provider;
pub(crate) mod settle;
pub(crate) mod sleep;
pub(crate) mod steps;
pub(crate) mod stop_order;
pub(crate) mod strays;
pub(crate) mod stuck;
pub(crate) mod sync_overwrite;
pub(crate) mod transition;
pub(crate) mod wake;

//! The last link of a saving, on the real Karpenter and the real scheduler: a sleep removes nodes.

mod bill;
mod holds;
mod site;

pub use bill::prove_the_bill;
pub use holds::run_table;
pub use site::Site;

//! Carries out plans: stores the record, sends the writes, and stores their outcomes.

pub(crate) mod namespace;
pub(crate) mod outcome;
pub(crate) mod round;
pub(crate) mod waves;
pub(crate) mod writes;

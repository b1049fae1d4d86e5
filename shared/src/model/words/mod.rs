//! Turns data into words for people, and stores the data beside those words.

mod sentence;
pub(crate) mod stored;

pub use sentence::{Part, Sentence};

//! Turns data into words for people, and stores the data beside those words.

mod invalid;
mod sentence;
pub(crate) mod stored;

pub use invalid::Invalid;
pub use sentence::{Part, Sentence};

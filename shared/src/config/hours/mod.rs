//! Where a namespace's hours come from: the file's schedules and exceptions, and hours of its own.

pub(super) mod catalog;
pub(super) mod exceptions;
pub(super) mod own;
#[cfg(test)]
mod tests;

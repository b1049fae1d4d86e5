//! The error for a file that cannot be read.

use crate::model::text::shorten;

/// A fault in a file, with the place to look.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct FileError {
    /// The file's path.
    pub file: String,
    /// The line, counted from 1, where it is known.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl FileError {
    /// Shortens a long cause, since it may quote the file.
    pub fn new(file: impl ToString, line: Option<u64>, cause: impl ToString) -> Self {
        Self {
            file: file.to_string(),
            line,
            cause: shorten(&cause.to_string(), 600),
        }
    }
}

//! The error for input that is not valid.

/// Something that a person typed, or that a file, an annotation or a tag says, and that cannot be used.
///
/// The only remedy is to correct that input, so no code tells one such error from another. The message names the part
/// that is wrong, and says what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    /// The same error, with the place where it was found before the message.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

impl From<String> for Invalid {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for Invalid {
    fn from(message: &str) -> Self {
        Self(message.into())
    }
}

//! What a read found. A read that failed, or was never made, is not an empty answer.

/// The result of a read, which may have failed or never been made.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Observed<T> {
    #[default]
    NotRead,
    Failed(String),
    Known(T),
}

impl<T> Observed<T> {
    /// What the read found, if it was made and did not fail.
    pub(crate) fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::NotRead | Self::Failed(_) => None,
        }
    }

    /// Why the read failed, if it did.
    pub(crate) fn failure(&self) -> Option<&String> {
        match self {
            Self::Failed(cause) => Some(cause),
            Self::NotRead | Self::Known(_) => None,
        }
    }

    pub(crate) fn is_unread(&self) -> bool {
        matches!(self, Self::NotRead)
    }
}

impl<T, E: ToString> From<Result<T, E>> for Observed<T> {
    fn from(read: Result<T, E>) -> Self {
        match read {
            Ok(value) => Self::Known(value),
            Err(cause) => Self::Failed(cause.to_string()),
        }
    }
}

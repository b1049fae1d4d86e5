//! The two implementations of kube-downscaler, which read the same annotations differently.

use std::str::FromStr;

use crate::model::Invalid;

/// The two downscalers read the same annotations differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// py-kube-downscaler.
    Python,
    /// GoKubeDownscaler.
    Go,
}

impl FromStr for Dialect {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.to_lowercase().as_str() {
            "py" | "python" | "py-kube-downscaler" | "hjacobs" => Ok(Self::Python),
            "go" | "gokubedownscaler" => Ok(Self::Go),
            _ => Err(format!("`{text}` is not a dialect; use py (py-kube-downscaler) or go (GoKubeDownscaler)").into()),
        }
    }
}

//! What the rows of a report stand for.

use std::str::FromStr;

use crate::model::{Invalid, Labels};

/// What each row of a report stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Grouping {
    /// A namespace.
    #[default]
    Namespace,
    /// A cluster.
    Cluster,
    /// A value of the namespace label with this key.
    Label(String),
    /// A day in UTC.
    Day,
}

impl Grouping {
    /// The row that a namespace belongs to, unless the rows are days.
    pub(crate) fn row(&self, cluster: &str, namespace: &str, labels: &Labels) -> String {
        match self {
            Self::Namespace => format!("{cluster}/{namespace}"),
            Self::Cluster | Self::Day => cluster.into(),
            Self::Label(key) => match labels.get(key).map(String::as_str) {
                None => format!("(no {key})"),
                Some("") => format!("(empty {key})"),
                Some(value) => value.into(),
            },
        }
    }
}

impl FromStr for Grouping {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match (text.to_lowercase().as_str(), text.split_once(':')) {
            ("namespace", _) => Ok(Self::Namespace),
            ("cluster", _) => Ok(Self::Cluster),
            ("day", _) => Ok(Self::Day),
            (_, Some((word, key))) if word.eq_ignore_ascii_case("label") && !key.is_empty() => {
                Ok(Self::Label(key.into()))
            }
            _ => Err(format!("cannot group by `{text}`; use namespace, cluster, day or label:KEY").into()),
        }
    }
}

/// As `--by` takes it.
impl std::fmt::Display for Grouping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Namespace => f.write_str("namespace"),
            Self::Cluster => f.write_str("cluster"),
            Self::Label(key) => write!(f, "label:{key}"),
            Self::Day => f.write_str("day"),
        }
    }
}

//! The bodies of the JSON API, which its server and the command line share.

use serde::{Deserialize, Serialize};

use super::wish::Wish;
use crate::model::status::NamespaceStatus;
use crate::model::{EventKind, Labels, Time};

/// The path that every route of the API is under.
pub const PREFIX: &str = "/api/v1";

/// The body of `POST /commands`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandRequest {
    /// Names, `CLUSTER/NAME`s and globs.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// A label selector that narrows them.
    pub labels: Option<String>,
    /// What to do to each.
    pub command: Wish,
    /// The holder's name, where the token is not a person's.
    #[serde(rename = "as")]
    pub holder: Option<String>,
    /// The `confirm` of the refusal that said what this command would end.
    pub confirm: Option<String>,
}

/// The answer to `POST /commands` and to `GET /commands/ID`.
#[derive(Serialize, Deserialize)]
pub struct Outcomes {
    /// The ID to ask for.
    pub id: String,
    /// One for each namespace.
    pub outcomes: Vec<Outcome>,
}

/// How far a command has got in one namespace.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The namespace's cluster.
    pub cluster: String,
    /// The namespace.
    pub namespace: String,
    /// How far it has got.
    pub state: OutcomeState,
    /// The result, or the cause of the failure.
    pub message: Option<String>,
}

/// The stages of a command.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OutcomeState {
    /// It has not been applied yet.
    Pending,
    /// The hold is placed, and the namespace is not ready yet.
    Waking,
    /// The hold is placed, and the namespace will not be ready unless someone acts.
    Stuck,
    /// It has succeeded. For a wake, the namespace was seen to be ready.
    Done,
    /// It was not applied.
    Failed,
}

/// The body of every refusal.
#[derive(Default, Serialize, Deserialize)]
pub struct Refusal {
    /// What is wrong, and what to do.
    pub error: String,
    /// With status 409: what the command would end that other people began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<String>,
    /// With status 409: the value to send as `confirm`, to go ahead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm: Option<String>,
}

/// The answer to `GET /status`, and what `status -o json` prints.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    /// The namespaces that were asked for.
    pub namespaces: Vec<NamespaceStatus>,
    /// The clusters that are paused.
    pub paused: Vec<Paused>,
    /// The namespaces that were meant to be opted in, and are not.
    pub not_opted_in: Vec<NotOptedIn>,
    /// The clusters of which nothing recent is known.
    pub errors: Vec<ClusterError>,
}

/// A cluster that is paused.
#[derive(Serialize, Deserialize)]
pub struct Paused {
    /// The cluster's name.
    pub cluster: String,
    /// Who paused it.
    pub by: String,
}

/// A namespace with a key of ClusterNap's that has no effect.
#[derive(Serialize, Deserialize)]
pub struct NotOptedIn {
    /// Its cluster.
    pub cluster: String,
    /// Its name.
    pub name: String,
    /// What is wrong with the key.
    pub message: String,
}

/// A cluster that could not be read.
#[derive(Serialize, Deserialize)]
pub struct ClusterError {
    /// The cluster's name.
    pub cluster: String,
    /// Why it could not be read.
    pub error: String,
}

/// The answer to `GET /history`, and what `history -o json` prints.
#[derive(Serialize, Deserialize)]
pub struct History {
    /// The namespace's cluster.
    pub cluster: String,
    /// The namespace.
    pub namespace: String,
    /// The newest first.
    pub events: Vec<HistoryItem>,
    /// The `before` of the next page, if there is one.
    pub earlier: Option<Time>,
    /// What to call people, by ID.
    pub names: Labels,
}

/// One event of a history.
#[derive(Serialize, Deserialize)]
pub struct HistoryItem {
    /// When it happened.
    pub at: Time,
    /// The event in words.
    pub text: String,
    /// The event as data.
    pub what: EventKind,
}

/// The answer to `GET /token`.
#[derive(Serialize, Deserialize)]
pub struct TokenStatus {
    /// Whose token it is.
    pub name: String,
    /// When it stops working, if it does.
    pub expires: Option<Time>,
}

/// What the tokens of `clusternap login` begin with.
pub const LOGIN_PREFIX: &str = "napu.";

/// What the server knows a login token by. The token itself never leaves its owner but in a request's header.
pub fn challenge_of(token: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(Sha256::digest(token))
}

/// The few letters that the terminal and the browser both show, so that a person approves only their own login.
pub fn login_code(challenge: &str) -> String {
    let letters: String = challenge.to_uppercase().chars().take(8).collect();
    let (first, second) = letters.split_at_checked(4).unwrap_or((&letters, ""));
    format!("{first}-{second}")
}

//! Hands work to the reconciler or to Slack delivery without waiting for it.

use async_trait::async_trait;
use aws_sdk_lambda::types::InvocationType;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, mpsc};

use crate::aws::Aws;
use crate::model::text::with_causes;
use crate::model::{Notice, ReconcileRequest};

/// The Slack function's event: post what is due in the outbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// Replies that could not be put in the outbox, because the ledger is down.
    pub deliver: Vec<Notice>,
}

/// Work for another function.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[expect(
    clippy::large_enum_variant,
    reason = "an invocation is sent at once, and never stored"
)]
pub enum Invocation {
    /// A run on a cluster, for the reconciler.
    Reconcile(ReconcileRequest),
    /// A delivery of the outbox, for the Slack function.
    Deliver(Delivery),
}

/// Why an invocation was not started.
#[derive(Debug, thiserror::Error)]
pub enum DispatchError {
    /// This variable, which names the function, is not set.
    #[error("{0} is not set")]
    NoFunction(&'static str),
    /// Lambda did not take the invocation of this function, for this reason.
    #[error("cannot invoke {0}: {1}")]
    Lambda(String, String),
    /// The queue of `serve` is full or closed, as this says.
    #[error("cannot queue the work: {0}")]
    Queue(String),
    /// No answer came in the time that the caller had.
    #[error("it took too long")]
    TimedOut,
}

/// A way to start an invocation without waiting for its end.
#[async_trait]
pub trait Dispatch: Send + Sync {
    /// Returns once the invocation has been accepted.
    async fn send(&self, work: Invocation) -> Result<(), DispatchError>;
}

/// The dispatch on AWS: it invokes the stack's other functions asynchronously.
pub struct Lambda {
    aws: Aws,
    client: OnceCell<aws_sdk_lambda::Client>,
    reconciler: Option<String>,
    slack: Option<String>,
}

impl Lambda {
    /// Takes the names of the reconciler function and the Slack function, where the stack has given them.
    pub fn new(aws: Aws, reconciler: Option<String>, slack: Option<String>) -> Self {
        Self {
            aws,
            client: OnceCell::new(),
            reconciler,
            slack,
        }
    }
}

#[async_trait]
impl Dispatch for Lambda {
    async fn send(&self, work: Invocation) -> Result<(), DispatchError> {
        let function = match &work {
            Invocation::Reconcile(_) => self
                .reconciler
                .as_ref()
                .ok_or(DispatchError::NoFunction("CLUSTERNAP_RECONCILER_FUNCTION"))?,
            Invocation::Deliver(_) => self
                .slack
                .as_ref()
                .ok_or(DispatchError::NoFunction("CLUSTERNAP_SLACK_FUNCTION"))?,
        };
        let client = self
            .client
            .get_or_init(|| async { aws_sdk_lambda::Client::new(self.aws.config().await) })
            .await;
        let payload = serde_json::json!(work).to_string().into_bytes();
        let invoke = client
            .invoke()
            .function_name(function)
            .invocation_type(InvocationType::Event)
            .payload(payload.into());
        invoke
            .send()
            .await
            .map(drop)
            .map_err(|error| DispatchError::Lambda(function.clone(), with_causes(&error)))
    }
}

/// For `clusternap serve`.
#[async_trait]
impl Dispatch for mpsc::Sender<Invocation> {
    async fn send(&self, work: Invocation) -> Result<(), DispatchError> {
        self.try_send(work)
            .map_err(|error| DispatchError::Queue(error.to_string()))
    }
}

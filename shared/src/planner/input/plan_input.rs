//! Everything outside the record that decides a namespace's state.

use chrono::TimeDelta;

use crate::config::Policy;
use crate::model::Time;
use crate::record::Pause;

/// All that decides a namespace's state, apart from its record and its workloads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlanInput<'a> {
    pub now: Time,
    pub installation: &'a str,
    pub policy: &'a Policy,
    pub pause: &'a Pause,
    /// The namespace is gone, and its workloads with it.
    pub gone: bool,
    /// Someone is deleting the record, so all must wake before it goes.
    pub(crate) releasing: bool,
    /// The cluster's cap on waking namespaces is reached.
    pub queued: bool,
    /// When the workloads were last seen by a tick.
    pub(crate) last_look: Option<Time>,
    /// How long a wake may take before it is overdue.
    pub wake_timeout: TimeDelta,
}

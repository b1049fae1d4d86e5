//! How much the planner takes on, and how long it waits.

use chrono::TimeDelta;

/// The most workloads that one namespace's sleep takes on.
pub const MOST_WORKLOADS: usize = 1500;
/// After this, every tier wakes whether or not the earlier ones are ready.
pub const TIER_TIMEOUT: TimeDelta = TimeDelta::minutes(5);
/// After this, what is not ready is reported as never ready.
pub(crate) const READY_TIMEOUT: TimeDelta = TimeDelta::minutes(15);
/// Whole pods are large, so they are not read for a workload that starts within this.
pub(crate) const QUICK_START: TimeDelta = TimeDelta::seconds(5);
/// After a crash loop, the pods must stay ready for this long before the wake has ended.
pub(crate) const STEADY: TimeDelta = TimeDelta::seconds(20);
/// How long a late write of zero is watched for.
pub(crate) const LINGER: TimeDelta = TimeDelta::minutes(15);

/// The cap on waking namespaces delays none by more than this.
pub(crate) const QUEUE_TIMEOUT: TimeDelta = TimeDelta::minutes(30);
/// A refusal will not pass by itself, so it is not asked again every minute.
pub(crate) const REFUSAL_REST: TimeDelta = TimeDelta::minutes(5);
/// How long an operator may take to act on a pause.
pub(crate) const OPERATOR_TIMEOUT: TimeDelta = TimeDelta::minutes(5);
/// How many of a list a status names.
pub(crate) const NAMED: usize = 10;

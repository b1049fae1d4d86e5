//! The kinds of workload that ClusterNap knows, as data.

pub(crate) mod field_kind;
pub mod presets;
pub(crate) mod run;
mod table;

pub use table::Kind;
pub(crate) use table::{
    CRON_JOB, DATABASE_TIER, DEPLOYMENT, HIBERNATION, KEDA_PAUSED, KEDA_PAUSED_REPLICAS, POSTGRES, ROLLOUT, Runs,
    SCALED_JOB, SCALED_OBJECT, STATEFUL_SET, StatusFormat, StopSign, Switch, Traits,
};

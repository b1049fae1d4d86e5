//! What AWS showed of an asset, in the terms that `transition` decides on.
//!
//! No write to AWS is conditional, each takes minutes to act, and a read may not show it at first. So where a workload's
//! generation would tell what became of a write, here its age has to.

use chrono::TimeDelta;

use super::transition::{Aim, ObservedState, StopWrite};
use crate::model::asset::{Asset, Status};
use crate::model::{Blame, Cause, Time};
use crate::record::{Entry, Stage};

/// For this long, AWS may still show what was so before a write.
const SETTLING: TimeDelta = TimeDelta::minutes(2);
const START_SETTLING: TimeDelta = TimeDelta::seconds(30);
/// AWS takes no request that was signed longer ago, and no database is stopped and started again within it.
const LATEST_LANDING: TimeDelta = TimeDelta::minutes(6);
/// AWS counts its seven days from about the end of the stop.
const RESTARTS_AFTER: TimeDelta = TimeDelta::hours(7 * 24 - 1);

pub(super) fn observed_state(entry: &Entry, asset: &Asset, aim: Aim, now: Time) -> ObservedState {
    let age = now - entry.since;
    let is_unsettled = match entry.stage {
        Stage::Off => age < SETTLING && !asset.is_off(),
        Stage::Restoring => age < START_SETTLING && asset.is_off() && entry.error.is_none(),
        _ => false,
    };
    if is_unsettled || matches!(asset.status, Status::Changing | Status::Unreadable(_)) {
        return ObservedState::Unlisted;
    }
    let is_waking = aim == Aim::Wake;
    let may_yet_land = entry.sent_on.is_some() && age < LATEST_LANDING;
    if asset.is_off() {
        return match asset.status {
            _ if asset.kind.is_database() && entry.stage == Stage::LeftRunning && !may_yet_land => {
                ObservedState::OffByAnother
            }
            // It cannot be started until it has stopped.
            Status::Stopping if is_waking && entry.stage != Stage::Lingering => ObservedState::Unlisted,
            _ => ObservedState::Off,
        };
    }
    let may_be_shrunk = match entry.stage {
        Stage::Off | Stage::LeftRunning | Stage::Restoring => true,
        // An unconfirmed shrink may have landed, and someone may have added a node since.
        Stage::Stopping | Stage::Lingering => !may_yet_land,
        Stage::Waiting | Stage::Restored => false,
    };
    if is_waking && may_be_shrunk && !asset.kind.is_database() && asset.sizes_after_wake(&entry.original) != asset.sizes
    {
        return ObservedState::Off;
    }
    // A start can fail long after it was accepted, so it is not done until the asset is up.
    if is_waking && matches!(entry.stage, Stage::Off | Stage::Restoring) && !asset.is_ready() {
        return ObservedState::Unlisted;
    }
    ObservedState::Running(match &entry.sent_on {
        Some(version) if age < LATEST_LANDING && *version == asset.version => StopWrite::Pending,
        Some(_) if age < LATEST_LANDING => StopWrite::Unclear,
        _ => StopWrite::Over,
    })
}

/// Who started it again. Only CloudTrail would name a person.
pub(super) fn blame(entry: &Entry, asset: &Asset, at: Time, now: Time) -> Blame {
    let (by, cause, act, evidence) = if !asset.kind.is_database() {
        (
            "unknown",
            Cause::Unknown,
            "someone or something in AWS",
            format!("its desired size is {}", asset.sizes.desired),
        )
    } else if now - entry.since >= RESTARTS_AFTER {
        (
            "aws",
            Cause::Restart,
            "AWS's restart after seven days",
            "it had been stopped for that long".into(),
        )
    } else {
        (
            "unknown",
            Cause::Unknown,
            "someone or something in AWS",
            "it has been started".into(),
        )
    };
    Blame {
        by: by.into(),
        cause,
        act: act.into(),
        evidence,
        at,
    }
}

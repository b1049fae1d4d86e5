//! Whose sleep it is, where several installations share a cluster.
//!
//! Each has a configuration of its own, so one leaves another's sleep alone until its recorded wake time. But the
//! other may have been a laptop that never runs again. So a sleep changes hands when nothing else would end it rightly.

use super::group::Group;
use crate::config::Scope;
use crate::model::status::State;
use crate::planner::input::plan_input::PlanInput;
use crate::record::{Record, Sleep};

fn is_foreign(sleep: &Sleep, input: &PlanInput<'_>) -> bool {
    sleep.phase == State::Asleep && sleep.installation != input.installation
}

fn annotations_have_changed(sleep: &Sleep, input: &PlanInput<'_>) -> bool {
    sleep
        .annotations
        .as_ref()
        .is_some_and(|then| *then != input.policy.annotations)
}

fn may_take_over(Group { sleep, scope, .. }: &Group<'_>, input: &PlanInput<'_>) -> bool {
    let is_endless = sleep.wake_at.is_none();
    let has_changed = annotations_have_changed(sleep, input);
    let policy = input.policy;
    let spares_it = matches!(**scope, Scope::Excluded(_)) || policy.dry_run;
    if sleep.began_without_file && !policy.has_no_file && spares_it {
        return true;
    }
    match &**scope {
        Scope::Broken(_) | Scope::WakeOnly(_) => false,
        Scope::FollowsUsers => has_changed,
        Scope::Excluded(_) => has_changed || is_endless,
        Scope::Scheduled(timetable) | Scope::OnDemand(timetable) => {
            let would_wake = || timetable.is_awake(input.now) || timetable.next(input.now, State::Awake).is_some();
            has_changed || (is_endless && would_wake())
        }
        // An earlier release did not note the annotations, so they may have been removed.
        Scope::Unmanaged => has_changed || (is_endless && sleep.annotations.is_none()),
    }
}

/// Whether the sleep is another installation's, and only its recorded wake time may end it.
pub(crate) fn must_leave_alone(group: &Group<'_>, input: &PlanInput<'_>) -> bool {
    let Group { sleep, holds, .. } = group;
    let now = input.now;
    let was_resumed = holds.manual_sleep.as_ref().is_some_and(|sleep| now < sleep.until)
        && holds.live_manual_sleep(now).is_none()
        && holds.resumed >= sleep.since;
    is_foreign(sleep, input) && !was_resumed && !may_take_over(group, input)
}

/// Notes that a manual sleep is over, where a person has resumed it and the schedule keeps the namespace asleep.
///
/// Until then any installation acts on the `resume`. One with another file would wake what should sleep on.
pub(crate) fn note_resumed_sleep(record: &mut Record, input: &PlanInput<'_>) {
    let is_ours = |sleep: &Sleep| !is_foreign(sleep, input);
    let has_followed_its_schedule = input.policy.timetable().is_some()
        && !input.queued
        && !input.policy.leaves_sleeps_alone
        && record.has_a_group(State::Asleep)
        && record.sleeps().all(is_ours);
    if has_followed_its_schedule
        && record.holds.live_manual_sleep(input.now).is_none()
        && let Some(manual) = &mut record.holds.manual_sleep
    {
        manual.until = manual.until.min(input.now);
    }
}

/// Whether another installation has ended this one's endless sleep, and nothing has changed since.
pub(crate) fn is_overruled(group: &Group<'_>, input: &PlanInput<'_>) -> bool {
    let sleep = &group.sleep;
    sleep.phase != State::Asleep
        && sleep.overruled.as_deref() == Some(input.installation)
        && !annotations_have_changed(sleep, input)
        && !group.was_told_to_sleep()
}

/// Makes another installation's sleep this one's, where nothing else would end it rightly. `sleep` is the group's.
pub(crate) fn take_over_if_due(sleep: &mut Sleep, group: &Group<'_>, input: &PlanInput<'_>) {
    if !is_foreign(sleep, input) || !may_take_over(group, input) {
        return;
    }
    // With the same annotations, the two disagree because their files do.
    let files_disagree = sleep.annotations.as_ref() == Some(&input.policy.annotations);
    sleep.overruled = files_disagree.then(|| sleep.installation.clone());
    claim(sleep, input);
}

/// Makes the sleep this installation's, on the settings of now.
pub(crate) fn claim(sleep: &mut Sleep, input: &PlanInput<'_>) {
    sleep.installation = input.installation.into();
    sleep.began_without_file = input.policy.has_no_file;
    sleep.depends_on.clone_from(&input.policy.depends_on);
    sleep.annotations = Some(input.policy.annotations.clone());
    sleep.overruled.take_if(|overruled| overruled == input.installation);
}

/// Makes every sleep of the record this installation's. It has just taken a command that changes the namespace's hours,
/// and the installation that began a sleep may be a laptop which never learns of that.
pub(crate) fn claim_all(record: &mut Record, input: &PlanInput<'_>) {
    if input.policy.leaves_sleeps_alone {
        return;
    }
    for sleep in record.sleeps_mut().filter(|sleep| is_foreign(sleep, input)) {
        claim(sleep, input);
    }
}

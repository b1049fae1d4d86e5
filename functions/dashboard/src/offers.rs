//! What one person can do to a namespace now.

use chrono::TimeDelta;
use clusternap_core::commands::Identity;
use clusternap_core::commands::intake::Place;
use clusternap_core::model::status::{Heartbeat, State, Summary};
use clusternap_core::model::{CommandKind, Time};

use crate::view::{SLACK_TIMEOUT, View};

const HOURS: [i64; 6] = [1, 2, 4, 8, 24, 72];

/// The buttons that one visitor gets for one namespace.
pub(crate) struct Offer {
    /// For how long it can be woken, or kept awake past `bedtime`. Empty if it cannot.
    pub lengths: Vec<TimeDelta>,
    /// When it is to sleep, if it is awake.
    pub bedtime: Option<Time>,
    pub holds_it: bool,
    pub may_end_hold: bool,
    pub may_sleep: bool,
    /// Someone has put it to sleep, and it can be returned to its schedule.
    pub may_resume: bool,
}

/// Works out which buttons a visitor gets, from the access lists.
pub(crate) struct Offers<'a> {
    view: &'a View<'a>,
    heartbeats: &'a [Heartbeat],
    /// With their Slack user groups. `None` for the token's holder.
    identity: Option<Identity>,
    /// Slack did not say which groups they are in, so a press has to tell.
    may_be_in_any_group: bool,
}

impl<'a> Offers<'a> {
    pub(crate) async fn new(view: &'a View<'a>, heartbeats: &'a [Heartbeat]) -> Self {
        let intake = &view.site.intake;
        let mut identity = view.visitor.identity.clone();
        let mut may_be_in_any_group = false;
        if let Some(person) = identity
            .as_mut()
            .filter(|it| it.is_in_slack() && intake.config.names_slack_groups())
        {
            match tokio::time::timeout(SLACK_TIMEOUT, intake.slack.user_groups()).await {
                Ok(Ok(groups)) => person.aliases.extend(
                    groups
                        .into_iter()
                        .filter(|it| it.members.contains(&person.id))
                        .map(|it| it.id),
                ),
                Ok(Err(_)) | Err(_) => may_be_in_any_group = true,
            }
        }
        Self {
            view,
            heartbeats,
            identity,
            may_be_in_any_group,
        }
    }

    /// Whether its rule's lists name the visitor, or they hold it, have plans for it or have set its hours.
    pub(crate) fn is_theirs(&self, summary: &Summary) -> bool {
        let holders = summary.holds.iter().map(|hold| &hold.by);
        let planners = summary.planned.iter().map(|plan| &plan.by);
        let mut people = holders
            .chain(planners)
            .chain(summary.own_hours.iter().map(|hours| &hours.by));
        let is_on_its_team = |person: &Identity| {
            let mut lists = self
                .view
                .site
                .intake
                .config
                .team_lists(&summary.cluster, &summary.metadata);
            lists.any(|list| person.is_named_in(list))
        };
        people.any(|person| person.is(self.view.visitor.holder())) || self.identity.as_ref().is_some_and(is_on_its_team)
    }

    pub(crate) fn may(&self, place: &Place, kind: &CommandKind) -> bool {
        let Ok(needed) = self.view.site.intake.requirement(Some(place), kind) else {
            return false;
        };
        let has_group = |list: &[String]| self.may_be_in_any_group && list.iter().any(|id| id.starts_with('S'));
        self.identity
            .as_ref()
            .is_none_or(|person| needed.lists.iter().all(|list| person.is_on(list) || has_group(list)))
    }

    pub(crate) fn of(&self, summary: &Summary) -> Offer {
        let View { site, visitor, now, .. } = *self.view;
        let place = Place::from(summary.clone());
        let namespace = || summary.name.clone();
        let bedtime = summary
            .next
            .filter(|next| next.to == State::Asleep)
            .map(|next| next.at.max(now));
        let holds_it = summary.holds.iter().any(|hold| hold.by.is(visitor.holder()));

        let mut lengths = Vec::new();
        let can_be_held = summary.state == State::Asleep || (bedtime.is_some() && !summary.dry_run);
        if can_be_held
            && self.may(
                &place,
                &CommandKind::Wake {
                    namespace: namespace(),
                    until: now,
                },
            )
        {
            let most = site.intake.max_wake(&place) - (bedtime.unwrap_or(now) - now);
            lengths.extend(HOURS.map(TimeDelta::hours).into_iter().filter(|length| *length <= most));
            if lengths.is_empty() && most >= TimeDelta::minutes(1) {
                lengths.push(TimeDelta::minutes(most.num_minutes()));
            }
        }
        Offer {
            lengths,
            bedtime,
            holds_it,
            may_end_hold: holds_it && self.may(&place, &CommandKind::EndHold { namespace: namespace() }),
            may_resume: summary.put_to_sleep_by.is_some()
                && summary.state == State::Asleep
                && self.may(&place, &CommandKind::Resume { namespace: namespace() }),
            may_sleep: self.would_sleep(summary, now)
                && self.may(&place, &CommandKind::Sleep { namespace: namespace() }),
        }
    }

    fn would_sleep(&self, summary: &Summary, now: Time) -> bool {
        let is_paused = self
            .heartbeats
            .iter()
            .any(|it| it.cluster == summary.cluster && it.paused_by.is_some());
        let policy = self.view.site.intake.config.policy_of(summary);
        // A sleep needs a wake to end it, unless the schedule would have it asleep anyway.
        let can_end = policy
            .timetable()
            .is_some_and(|it| !it.is_awake(now) || it.next(now, State::Awake).is_some());
        let has_something_on = summary.state != State::Asleep || summary.left_running > 0;
        let is_needed = summary.holds.iter().any(|hold| hold.outlasts_a_sleep());
        can_end && has_something_on && !is_paused && !is_needed && !summary.dry_run
    }
}

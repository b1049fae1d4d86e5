//! A namespace's coming two weeks, where its hours are set, and the forms that change them.

use chrono::{NaiveDate, TimeDelta};
use clusternap_core::commands::intake::Place;
use clusternap_core::config::{HoursSource, Policy};
use clusternap_core::model::CommandKind;
use clusternap_core::model::status::{Heartbeat, PlannedKind, PlannedStatus, Summary};
use clusternap_core::model::time::format_duration;
use clusternap_core::planner::Week;
use clusternap_core::schedule::{Spans, gaps, merge};
use maud::{Markup, html};

use crate::charts::{self, Band, Timeline};
use crate::control::hidden_fields;
use crate::layout::link_to;
use crate::offers::Offers;
use crate::view::View;

const DAYS: usize = 14;

pub(crate) fn card(view: &View<'_>, summary: &Summary, heartbeat: Option<&Heartbeat>, offers: &Offers<'_>) -> Markup {
    if summary.asset.is_some() {
        return html! {};
    }
    let policy = view.site.intake.config.policy_of(summary);
    let forms = Forms {
        view,
        summary,
        policy: &policy,
        offers,
        place: summary.clone().into(),
    };
    html! {
        section #coming .card {
            header {
                h2 { "The coming two weeks " span.muted { "in " (view.visitor.zone) } }
                (charts::legend(&[("awake", "Awake"), ("held", "Held awake"), ("planned", "Planned sleep")]))
            }
            (chart(view, summary, &policy, heartbeat))
            p #hours { (view.sentence(policy.describe_hours(summary.own_hours.as_ref()))) "." }
            @if summary.dry_run { p.muted { "It is a dry run, so it stays awake whatever its hours are." } }
            @if !summary.planned.is_empty() { ul #plans .plans { @for plan in &summary.planned { (forms.plan(plan)) } } }
            (forms.new_plan())
            (forms.hours())
        }
    }
}

fn chart(view: &View<'_>, summary: &Summary, policy: &Policy, heartbeat: Option<&Heartbeat>) -> Markup {
    let (now, zone) = (view.now, &view.visitor.zone);
    let days: Vec<NaiveDate> = zone.local(now).date().iter_days().take(DAYS).collect();
    let range = now..now + TimeDelta::days(DAYS as i64 + 1);
    let week = Week::of_status(policy, summary, heartbeat, &range, now);
    let planned = |kind: PlannedKind| {
        summary
            .planned
            .iter()
            .filter(move |it| it.kind == kind)
            .map(|it| it.from.max(now)..it.until)
    };
    let held: Spans = merge(
        summary
            .holds
            .iter()
            .map(|hold| now..hold.until)
            .chain(planned(PlannedKind::Hold))
            .collect(),
    );
    let bands = [
        Band::wide("awake", "Awake", gaps(&week.timetable.asleep(range.clone()), &range)),
        Band::thin("held", "Held awake", held),
        Band::thin("planned", "Planned sleep", planned(PlannedKind::Sleep).collect()),
    ];
    let holiday = |day: NaiveDate| {
        let name = policy.timetable()?.holiday_on(day)?;
        Some(if name.is_empty() {
            "Holiday".into()
        } else {
            format!("Holiday: {name}")
        })
    };
    charts::timeline(&Timeline {
        zone,
        days: &days,
        bands: &bands,
        note: &holiday,
        now,
    })
}

/// The forms that one visitor gets for one namespace.
struct Forms<'a> {
    view: &'a View<'a>,
    summary: &'a Summary,
    policy: &'a Policy,
    offers: &'a Offers<'a>,
    place: Place,
}

impl Forms<'_> {
    fn form(&self, name: &str, fields: Markup) -> Markup {
        html! {
            form.change method="post" action={ (link_to(self.summary)) "/control" } data-name={ (self.place) " " (name) } {
                (hidden_fields(self.view, self.summary))
                (fields)
            }
        }
    }

    fn plan(&self, plan: &PlannedStatus) -> Markup {
        let any_holder = plan.kind == PlannedKind::Hold && !plan.by.is(self.view.visitor.holder());
        let cancel = CommandKind::Cancel {
            namespace: self.summary.name.clone(),
            plan: plan.id.clone(),
            any_holder,
        };
        let button = html! {
            input type="hidden" name="plan" value=(plan.id);
            button name="verb" value="cancel" aria-label={ "Cancel the planned " (self.view.plain(&plan.sentence())) } { "Cancel" }
        };
        html! {
            li data-key=(plan.id) {
                span { "A planned " (self.view.sentence(plan.sentence())) }
                @if self.offers.may(&self.place, &cancel) { (self.form(&plan.id, button)) }
            }
        }
    }

    fn new_plan(&self) -> Markup {
        let (namespace, now) = (self.summary.name.clone(), self.view.now);
        let may_plan = |planned: PlannedKind| {
            let kind = CommandKind::Plan {
                namespace: namespace.clone(),
                planned,
                from: now,
                until: now,
            };
            self.policy.timetable().is_some() && self.offers.may(&self.place, &kind)
        };
        let (may_hold, may_sleep) = (may_plan(PlannedKind::Hold), may_plan(PlannedKind::Sleep));
        let longest = format_duration(self.view.site.intake.max_wake(&self.place));
        let fields = html! {
            label { "From" input type="datetime-local" name="start"; }
            label { "Until" input type="datetime-local" name="end" required; }
            label.grows { "Reason" input name="reason" maxlength="200"; }
            @if may_hold { button name="verb" value="plan-hold" { "Keep awake" } }
            @if may_sleep { button name="verb" value="plan-sleep" { "Keep asleep" } }
            p.muted { "Times are in " (self.view.visitor.zone) ". With no start, it begins now. A hold may last " (longest) " at most." }
        };
        html! { @if may_hold || may_sleep {
            details #new-plan { summary { "Plan a hold" @if may_sleep { " or a sleep" } } (self.form("plan", fields)) }
        } }
    }

    fn hours(&self) -> Markup {
        let change = CommandKind::SetHours {
            namespace: self.summary.name.clone(),
            hours: None,
        };
        let has_own_hours = self.summary.own_hours.is_some();
        let limit = self.policy.own_hours_limit();
        if limit.is_none() && !has_own_hours {
            return html! {};
        }
        if !self.offers.may(&self.place, &change) {
            return html! { p.muted { "Those who may put it to sleep can change its hours here. " code { "access.sleep" } " in the configuration names them." } };
        }
        let example = format!("Mon-Fri 09:00-18:00 {}", self.view.visitor.zone);
        let current = self
            .summary
            .schedule
            .as_ref()
            .filter(|_| self.policy.hours_source != HoursSource::Nowhere);
        let fields = html! {
            @if limit.is_some() {
                label.grows { "Hours" input name="hours" value=[current] placeholder=(example) list="schedules" maxlength="500" required; }
                datalist #schedules { @for name in self.view.site.intake.config.schedules.keys() { option value=(name) {} } }
                button name="verb" value="set-hours" { "Set hours" }
            }
            @if has_own_hours { button name="verb" value="reset-hours" formnovalidate { "Reset" } }
            p.muted {
                "Write windows and a time zone, such as " code { (example) } ", or the name of a schedule. The rule's holidays stay."
                @if let Some(Some(most)) = limit { " Its rule allows " (most) " hours a week." }
            }
        };
        html! { details #change-hours { summary { "Change its hours" } (self.form("hours", fields)) } }
    }
}

//! `schedule`: the coming changes, and the week as a grid.

use chrono::{NaiveTime, TimeDelta};
use clusternap_core::model::Time;
use clusternap_core::model::command::selection::Selection;
use clusternap_core::model::status::State;
use clusternap_core::planner::Week;
use clusternap_core::schedule::moment::Occurrence;
use clusternap_core::schedule::{Hours, Schedule, Timetable, Zone};
use serde_json::json;

use crate::args::ScheduleArgs;
use crate::output::{self, CALM, DIM, GOOD, paint, state};
use crate::selection;
use crate::session::{CommandError, CommandResult, Session};

pub(crate) async fn show(session: &Session, args: &ScheduleArgs) -> CommandResult {
    let Week { timetable, notes } = match &args.namespace {
        Some(name) => real_week(session, name, args).await?,
        None => Week {
            timetable: written(session, args)?,
            notes: vec![],
        },
    };
    let zone = timetable.zone();
    let from = session.time(args.from.as_deref(), &zone, Occurrence::Next)?;
    let transitions = timetable.transitions(from..from + TimeDelta::days(args.days.into()));
    let now = if timetable.is_awake(from) {
        State::Awake
    } else {
        State::Asleep
    };
    if session.is_json() {
        output::json(
            &json!({"timezone": zone.to_string(), "from": from, "state": now, "transitions": transitions, "notes": notes}),
        );
        return Ok(true);
    }
    grid(&timetable, from, args.days.min(14));
    if !notes.is_empty() {
        output::line("");
    }
    for note in &notes {
        output::line(output::plain(format!("{note}.")));
    }
    output::line(format!(
        "\nAt {} in {zone} it is {}.{}",
        zone.show(from),
        state(now),
        if transitions.is_empty() {
            " Nothing changes in this time."
        } else {
            "\n"
        }
    ));
    let rows = transitions.iter().map(|change| {
        vec![
            zone.show(change.at),
            change.at.format("%Y-%m-%d %H:%M").to_string(),
            state(change.to),
        ]
    });
    output::table(&["LOCAL TIME", "UTC", "BECOMES"], rows);
    Ok(true)
}

async fn real_week(session: &Session, name: &str, args: &ScheduleArgs) -> Result<Week, CommandError> {
    session.require_valid_config()?;
    let selection = Selection::parse([name], None).map_err(CommandError::usage)?;
    let one = selection.single().ok_or(CommandError::Usage(
        "--namespace takes one namespace, and no glob".into(),
    ))?;
    let reconciler = session.reconciler();
    let (clusters, _) = selection::clusters(session, &reconciler, &selection).await?;
    let found = selection::find(&reconciler, &clusters, &selection).await?;
    let (cluster, _) = found
        .clusters
        .first()
        .ok_or(CommandError::Failed(format!("{one} was not found")))?;
    // The schedule's zone is not known yet, and the grid begins at midnight, so this errs on the wide side.
    let from = session.time(args.from.as_deref(), &Zone::UTC, Occurrence::Next)?;
    let range = from - TimeDelta::days(2)..from + TimeDelta::days(i64::from(args.days) + 1);
    reconciler
        .inspector()
        .week(cluster, &one.name, range)
        .await
        .map_err(CommandError::failed)
}

/// The schedule that the arguments name or spell out.
pub(crate) fn awake_in<'a>(
    texts: impl Iterator<Item = &'a String>,
    zone: Option<&Zone>,
) -> Result<Schedule, CommandError> {
    let mut hours = Hours::in_zone(zone.cloned());
    for text in texts {
        hours.add(text).map_err(CommandError::usage)?;
    }
    Ok(Schedule::awake_in(hours.windows, hours.zone.unwrap_or(Zone::UTC)))
}

fn written(session: &Session, args: &ScheduleArgs) -> Result<Timetable, CommandError> {
    if let Some(name) = &args.name {
        session.require_valid_config()?;
        return session
            .config
            .timetable([name.as_str()].into_iter())
            .map_err(CommandError::usage);
    }
    let mut schedule = awake_in(args.awake.iter().chain(&args.asleep), args.timezone.as_ref())?;
    schedule.inverted = args.awake.is_empty();
    Ok(Timetable::single("", schedule))
}

/// A row a day and a cell each half hour.
fn grid(timetable: &Timetable, from: Time, days: u16) {
    let zone = timetable.zone();
    output::line(paint(
        DIM,
        format!(
            "{:12}{}",
            "",
            (0..8)
                .map(|n| format!("{:<6}", format!("{:02}", n * 3)))
                .collect::<String>()
                .trim_end()
        ),
    ));
    for day in zone.local(from).date().iter_days().take(days.into()) {
        let edge = |half_hours: i64| zone.instant(day.and_time(NaiveTime::MIN) + TimeDelta::minutes(30 * half_hours));
        let cell = |n: i64| match (
            timetable.is_awake(edge(n)),
            timetable.transitions(edge(n)..edge(n + 1)).is_empty(),
        ) {
            (true, true) => paint(GOOD, '█'),
            (false, true) => paint(CALM, '·'),
            (_, false) => paint(GOOD, '▒'),
        };
        output::line(format!(
            "{:12}{}",
            day.format("%a %-d %b").to_string(),
            (0..48).map(cell).collect::<String>()
        ));
    }
    output::line(paint(DIM, format!("{:12}█ awake  ▒ partly  · asleep", "")));
}

//! `schedule`: the coming changes, and the week as a grid.

use chrono::{NaiveTime, TimeDelta};
use clusternap_core::model::Time;
use clusternap_core::model::status::State;
use clusternap_core::schedule::{Schedule, Timetable, Window, Zone};
use serde_json::json;

use crate::args::ScheduleArgs;
use crate::output::{self, CALM, DIM, GOOD, paint, state};
use crate::session::{CommandError, CommandResult, Session};

pub fn show(session: &Session, args: &ScheduleArgs) -> CommandResult {
    let timetable = match &args.name {
        Some(name) => session.require_valid_config().and_then(|()| {
            session
                .config
                .timetable([name.as_str()].into_iter())
                .map_err(CommandError::Usage)
        })?,
        None => {
            let listed = args
                .awake
                .iter()
                .chain(&args.asleep)
                .map(|text| Window::parse_all(text))
                .collect::<Result<Vec<_>, _>>()
                .map_err(CommandError::Usage)?;
            let schedule = Schedule::awake_in(listed.concat(), args.timezone.clone().unwrap_or(Zone::UTC));
            Timetable::single(
                "",
                Schedule {
                    inverted: args.awake.is_empty(),
                    ..schedule
                },
            )
        }
    };
    let zone = timetable.zone();
    let from = session.time(args.from.as_deref(), &zone)?;
    let transitions = timetable.transitions(from..from + TimeDelta::days(args.days.into()));
    let now = if timetable.is_awake(from) {
        State::Awake
    } else {
        State::Asleep
    };
    if session.is_json() {
        output::json(&json!({"timezone": zone.to_string(), "from": from, "state": now, "transitions": transitions}));
        return Ok(true);
    }
    grid(&timetable, from, args.days.min(14));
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

//! Hours that a namespace's team gives it, by a command or by an annotation, in place of its rule's.

use std::sync::Arc;

use chrono::TimeDelta;

use super::catalog::Catalog;
use crate::model::Invalid;
use crate::model::text::shorten;
use crate::schedule::{Schedule, Timetable, Window};

/// Enough for a different window on each day, and a few monthly windows.
const LONGEST_TEXT: usize = 500;

/// What a rule allows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct OwnHoursLimit {
    pub is_forbidden: bool,
    pub most_hours_a_week: Option<u32>,
}

/// Why a namespace cannot have some hours.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HoursError {
    /// The text is neither windows with a zone nor the name of a schedule.
    #[error(transparent)]
    Unreadable(Invalid),
    /// The rule has `ownHours: false`.
    #[error("its rule has `ownHours: false`, so only the configuration file sets its hours")]
    Forbidden,
    /// The hours come to the first figure, and the rule allows the second.
    #[error("that is {0:.1} hours a week, and its rule allows at most {1} (`maxHoursPerWeek`)")]
    TooMany(f64, u32),
    /// The namespace does not sleep by any hours, for this reason.
    #[error("its hours cannot be changed: {0}")]
    NotManaged(String),
}

/// All that is needed to read a namespace's own hours, and to hold them to its rule.
#[derive(Clone, Debug)]
pub(crate) struct OwnHoursReader {
    pub catalog: Catalog,
    /// The rule's schedules, whose holidays and `wakeEarly` the namespace keeps.
    pub of_rule: Vec<Arc<Schedule>>,
    pub limit: OwnHoursLimit,
}

impl OwnHoursReader {
    /// Reads the hours of a command, and checks them.
    pub(crate) fn read_chosen(&self, text: &str) -> Result<Timetable, HoursError> {
        if text.chars().count() > LONGEST_TEXT {
            let cause = format!(
                "`{}` is longer than the limit of {LONGEST_TEXT} characters",
                shorten(text, 40)
            );
            return Err(HoursError::Unreadable(cause.into()));
        }
        let timetable = self.read(text).map_err(HoursError::Unreadable)?;
        self.check(&timetable).map(|()| timetable)
    }

    /// Reads the hours, and adds what they keep of the rule's.
    pub(crate) fn read(&self, text: &str) -> Result<Timetable, Invalid> {
        let mut timetable = self.catalog.read(text)?;
        for schedule in &mut timetable.schedules {
            self.inherit(schedule);
        }
        Ok(timetable)
    }

    /// Fails if the rule does not allow these hours.
    pub(crate) fn check(&self, timetable: &Timetable) -> Result<(), HoursError> {
        if self.limit.is_forbidden {
            return Err(HoursError::Forbidden);
        }
        let Some(most) = self.limit.most_hours_a_week else {
            return Ok(());
        };
        let hours = timetable.hours_a_week();
        if hours > TimeDelta::hours(most.into()) {
            return Err(HoursError::TooMany(hours.as_seconds_f64() / 3600.0, most));
        }
        Ok(())
    }

    /// A schedule with holidays or a `wakeEarly` of its own keeps them. `always` means that it never sleeps.
    fn inherit(&self, schedule: &mut Arc<Schedule>) {
        let is_always_awake = !schedule.inverted && schedule.windows == [Window::ALWAYS];
        let Some(first) = self.of_rule.first().filter(|_| !is_always_awake) else {
            return;
        };
        if schedule.holidays.is_empty() {
            let source = self.of_rule.iter().find(|it| !it.holidays.is_empty()).unwrap_or(first);
            let own = Arc::make_mut(schedule);
            own.holidays.clone_from(&source.holidays);
            own.holiday_names.clone_from(&source.holiday_names);
            // The file's top-level exceptions come last, and it has those already, in its own zone.
            let count = source.exceptions.len().saturating_sub(self.catalog.exceptions.len());
            own.exceptions
                .splice(..0, source.exceptions.iter().take(count).cloned());
        }
        if schedule.wake_early.is_zero()
            && let Some(source) = self.of_rule.iter().find(|it| !it.wake_early.is_zero())
        {
            let own = Arc::make_mut(schedule);
            own.wake_early = source.wake_early;
            own.learns_wake_early = source.learns_wake_early;
        }
    }
}

//! Looks up the file's schedules by name, and reads those that are written inline.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::exceptions::LocalException;
use crate::model::Invalid;
use crate::model::text::unknown;
use crate::schedule::{Schedule, Timetable};

/// The file's named schedules, and the exceptions that apply to every schedule.
#[derive(Clone, Debug)]
pub(crate) struct Catalog {
    pub schedules: Arc<BTreeMap<String, Arc<Schedule>>>,
    pub exceptions: Arc<[LocalException]>,
}

impl Catalog {
    /// Reads the text of an annotation or a command: names with commas between them, or windows and a zone.
    pub(crate) fn read(&self, text: &str) -> Result<Timetable, Invalid> {
        let is_list =
            text.contains(',') && !text.contains(':') && text.split(',').all(|name| !name.trim().contains(' '));
        if is_list {
            self.timetable(text.split(',').map(str::trim))
        } else {
            self.timetable([text].into_iter())
        }
    }

    /// Combines schedules, each given by its name or written inline.
    pub(crate) fn timetable<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<Timetable, Invalid> {
        let find = |name: &str| {
            let any_case = || {
                self.schedules
                    .iter()
                    .find(|(known, _)| known.eq_ignore_ascii_case(name))
            };
            match self.schedules.get_key_value(name).or_else(any_case) {
                Some((name, schedule)) => Ok((name.clone(), schedule.clone())),
                None if name.contains(char::is_whitespace) => {
                    Schedule::parse_inline(name).map(|it| (name.into(), Arc::new(it)))
                }
                None => Schedule::parse_inline(name)
                    .map(|it| (name.into(), Arc::new(it)))
                    .map_err(|_| unknown("schedule", name, self.schedules.keys()).into()),
            }
        };
        let (names, schedules): (Vec<String>, Vec<_>) = names.map(find).collect::<Result<_, _>>()?;
        if names.is_empty() {
            return Err("no schedule is named".into());
        }
        Ok(Timetable {
            name: names.join(", "),
            schedules: schedules.into_iter().map(|it| self.with_exceptions(it)).collect(),
        })
    }

    pub(crate) fn with_exceptions(&self, mut schedule: Arc<Schedule>) -> Arc<Schedule> {
        for exception in self.exceptions.iter() {
            let exception = exception.in_zone(&schedule.zone);
            Arc::make_mut(&mut schedule).exceptions.push(exception);
        }
        schedule
    }
}

//! A week as one flag a minute: the form in which the peers' rules are combined.

use std::collections::BTreeMap;

use crate::schedule::Window;
use crate::schedule::window::DAY;

pub(crate) const MINUTES: usize = 7 * DAY as usize;

/// One flag for each minute of a week, from Monday at 00:00.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Week(Vec<bool>);

impl Week {
    pub(crate) fn of(flag: impl FnMut(usize) -> bool) -> Self {
        Self((0..MINUTES).map(flag).collect())
    }

    pub(crate) fn at(&self, minute: usize) -> bool {
        self.0[minute % MINUTES]
    }

    pub(crate) fn any(&self) -> bool {
        self.0.contains(&true)
    }

    pub(crate) fn all(&self) -> bool {
        !self.0.contains(&false)
    }

    /// Awake from each minute of `up` until the next minute of `down`. A minute in both changes nothing.
    pub(crate) fn latched(up: &Self, down: &Self) -> Self {
        let mut awake = true;
        let mut step = |minute: usize| {
            if up.at(minute) != down.at(minute) {
                awake = up.at(minute);
            }
            awake
        };
        // The first pass settles the state in which the week begins.
        Self::of(&mut step);
        Self::of(step)
    }

    pub(crate) fn windows(&self) -> Vec<String> {
        let mut days_of: BTreeMap<(u32, u32), u8> = BTreeMap::new();
        for (day, minutes) in self.0.chunks(DAY as usize).enumerate() {
            let mut start = 0;
            for run in minutes.chunk_by(|a, b| a == b) {
                let end = start + run.len() as u32;
                if run[0] {
                    *days_of.entry((start, end)).or_default() |= 1 << day;
                }
                start = end;
            }
        }
        let windows: Vec<String> = days_of
            .into_iter()
            .map(|((start, end), days)| {
                Window {
                    days,
                    monthly: None,
                    start,
                    end,
                }
                .to_string()
            })
            .collect();
        if windows.is_empty() {
            vec![Window::NEVER.to_string()]
        } else {
            windows
        }
    }
}

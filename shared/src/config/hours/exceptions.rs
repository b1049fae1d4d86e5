//! The exceptions to a schedule, as the file gives them.

use crate::model::Invalid;
use crate::schedule::moment::{Edge, Moment};
use crate::schedule::{Exception, Zone};

/// An exception as it is written. With no zone of its own, it takes that of each schedule.
#[derive(Clone, Debug)]
pub struct LocalException {
    pub(crate) awake: bool,
    pub(crate) from: Moment,
    pub(crate) to: Moment,
    pub(crate) zone: Option<Zone>,
}

impl LocalException {
    pub(crate) fn in_zone(&self, of_schedule: &Zone) -> Exception {
        let zone = self.zone.as_ref().unwrap_or(of_schedule);
        // Both ends are known to have a date.
        let instant = |moment: &Moment, edge: Edge| moment.fixed(zone, edge).unwrap_or_default();
        Exception {
            awake: self.awake,
            during: instant(&self.from, Edge::Start)..instant(&self.to, Edge::End),
        }
    }
}

/// Reads a time that has a date. In a file, `tomorrow` would mean another day at each tick.
pub(crate) fn dated(text: &str) -> Result<Moment, Invalid> {
    let moment = Moment::parse(text).ok().filter(|moment| moment.date().is_some());
    moment.ok_or_else(|| {
        format!("`{text}` is not a date like 2027-01-09, or a date and time like 2027-01-09 18:00").into()
    })
}

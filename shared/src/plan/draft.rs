//! A plan being written.

use super::action::{Action, Plan, Verb};
use super::seen::Seen;
use super::situation::Situation;
use super::survey::Survey;
use crate::gitops;
use crate::model::{Kind, Time, Workload};
use crate::record::{Entry, Record};
use crate::savings::meters::Meters;

pub struct Draft<'a> {
    pub record: Record,
    pub situation: &'a Situation<'a>,
    pub now: Time,
    pub seen: &'a Seen,
    pub survey: Survey<'a>,
    pub blocked: Option<String>,
    pub waiting: bool,
    /// The first tier that another part of the namespace is still waking.
    pub earlier_tier: Option<i32>,
    pub meters: Meters,
    actions: Vec<Action>,
}

impl<'a> Draft<'a> {
    pub fn new(record: Record, situation: &'a Situation<'a>, seen: &'a Seen) -> Self {
        Self {
            record,
            situation,
            now: situation.now,
            seen,
            survey: Survey::new(seen),
            blocked: None,
            waiting: false,
            earlier_tier: None,
            meters: Meters::default(),
            actions: vec![],
        }
    }

    pub fn act(&mut self, workload: &Workload, verb: Verb) {
        self.actions.push(Action {
            workload: workload.clone(),
            verb,
        });
    }

    /// When a tick last saw the entry in its present stage.
    pub fn last_look_at(&self, entry: &Entry) -> Time {
        self.situation
            .last_look
            .map_or(self.now, |look| look.clamp(entry.since.min(self.now), self.now))
    }

    /// Keeps what a workload shows of its manifest, before a write erases that.
    pub fn remember(&mut self, workload: &Workload) {
        let id = workload.id.to_string();
        if let Some(evidence) = gitops::evidence(workload, self.record.evidence.get(&id), self.now) {
            self.record.evidence.insert(id, evidence);
        }
    }

    /// Copies a user's kind into the record, so that waking does not depend on their list of kinds.
    pub fn keep_kind(&mut self, workload: &Workload) {
        if Kind::named(&workload.kind.name).is_none() && !self.record.kinds.contains(&workload.kind) {
            self.record.kinds.retain(|kind| kind.name != workload.kind.name);
            self.record.kinds.push(Kind::clone(&workload.kind));
        }
    }

    pub fn end_projection(&mut self) {
        if let Some(meter) = self.record.projection.take() {
            self.meters.add(meter.until(self.now));
        }
    }

    pub fn finish(mut self) -> Plan {
        self.meters.report(&mut self.record, self.now);
        if self.record.entries.is_empty() {
            self.record.kinds.clear();
        }
        Plan {
            record: self.record,
            actions: self.actions,
            blocked: self.blocked,
            waiting: self.waiting,
        }
    }
}

//! What `doctor` is given about one namespace.

use serde_json::Value;

use crate::gitops::{self, GitOps, Outlook, Spared};
use crate::model::status::advice::{Advice, Verdict};
use crate::model::{Ref, Time, Workload};
use crate::planner::Workloads;
use crate::record::{Entry, Record, Stage};
use crate::schedule::Timetable;

/// One namespace to examine.
pub struct Examination<'a> {
    pub listing: &'a Workloads,
    pub gitops: &'a GitOps,
    pub(crate) spared: &'a Spared,
    pub record: Option<&'a Record>,
    pub(crate) hpas: &'a [Value],
    pub timetable: Option<&'a Timetable>,
    /// 30 for Kubernetes 1.30.
    pub kube_minor: Option<u32>,
    pub now: Time,
}

impl Examination<'_> {
    /// The schedule to compare the runs of CronJobs and backups with. Only a cluster shows which runs wake a namespace.
    pub(crate) fn timetable_for_runs(&self) -> Option<&Timetable> {
        self.timetable.filter(|_| !self.gitops.offline)
    }

    /// Whether the manifest sets the switch, and when that was seen if it is a memory.
    pub(crate) fn declared(&self, workload: &Workload) -> (Option<bool>, Option<Time>) {
        if self.gitops.offline && workload.uid.is_empty() {
            return (Some(!workload.value.is_null()), None);
        }
        let before = self
            .record
            .and_then(|record| record.evidence.get(&workload.id.to_string()));
        let evidence = gitops::evidence(workload, before, self.now);
        evidence.map_or((None, None), |evidence| {
            (
                evidence.declared,
                evidence
                    .declared
                    .and(Some(evidence.seen))
                    .filter(|seen| *seen < self.now),
            )
        })
    }

    /// Whether a workload that ClusterNap did not turn off is off because its manifest says so.
    pub(crate) fn is_off_by_manifest(&self, workload: &Workload) -> bool {
        let is_manifest = self.gitops.offline && workload.uid.is_empty();
        (is_manifest && workload.is_off()) || gitops::is_off_by_manifest(workload)
    }

    /// `workload` is as it is by day.
    pub(crate) fn advise(&self, workload: &Workload, outlook: &Outlook) -> Advice {
        let (declared, remembered) = self.declared(workload);
        let mut advice = gitops::advise_for(workload, declared, self.gitops, self.spared, Some(outlook));
        if self.is_off_by_manifest(workload) {
            let reason = "its manifest keeps it off, so there is nothing to undo".into();
            return Advice {
                verdict: Verdict::Holds,
                reason,
                fixes: vec![],
                ..advice
            };
        }
        if let Some(listing) = remembered {
            advice.reason += &format!(" (the manifest is as it was seen on {})", listing.format("%Y-%m-%d"));
        }
        advice
    }

    /// Whether Argo CD undid the workload's last sleep with no self-heal and no deploy. That sync has brought the
    /// Application up to date, so only the record shows that its source keeps moving.
    pub(crate) fn was_synced_unasked(&self, workload: &Workload) -> bool {
        let Some(record) = self.record else { return false };
        if record
            .evidence
            .get(&workload.id.to_string())
            .is_some_and(|it| it.was_synced_unasked)
        {
            return true;
        }
        // No tick may have seen the scale-back-up yet.
        let is_its = |entry: &&Entry| entry.id == workload.id && entry.stage == Stage::Off;
        !workload.is_off()
            && record.all_entries().find(is_its).is_some_and(|entry| {
                let is_redeployed = entry.template != workload.template;
                let blame = gitops::attribute(workload, is_redeployed, Some(self.gitops), entry.since, self.now);
                gitops::is_an_unasked_sync(workload, &blame, self.gitops)
            })
    }

    pub(crate) fn is_asleep(&self, id: &Ref) -> bool {
        self.record.is_some_and(|record| {
            record
                .all_entries()
                .any(|entry| entry.id == *id && entry.stage == Stage::Off)
        })
    }
}

//! Every workload of some namespaces, and what else runs in those that sleep. It is read for showing, not for planning.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use futures::FutureExt;

use crate::model::observed::Observed;
use crate::model::status::problem::Problem;
use crate::model::status::{Detail, State};
use crate::model::workload::pod::LivePod;
use crate::planner::{self, Reading, Reads, Snapshot, Workloads};
use crate::reconciler::observe::reader::Reader;
use crate::record::Record;

/// All the workloads of one namespace, and what else runs in it.
pub(crate) struct Inventory<'a> {
    pub listing: Cow<'a, Workloads>,
    /// Read only where the namespace sleeps.
    pub pods: Observed<Vec<LivePod>>,
    /// The same. An older role may not read them, which `doctor` says.
    pub load_balancers: Observed<Vec<String>>,
}

impl Inventory<'_> {
    pub(crate) fn detail(&self, record: &Record) -> Detail {
        let workloads = planner::status::workloads(record, &self.listing);
        let mut still_running = match &self.pods {
            Observed::Known(pods) => planner::status::leftovers(pods, &self.listing),
            Observed::NotRead | Observed::Failed(_) => vec![],
        };
        if let Observed::Known(names) = &self.load_balancers {
            still_running.extend(names.iter().map(|name| planner::status::load_balancer(name)));
        }
        Detail {
            workloads,
            still_running,
            routes: vec![],
        }
    }

    /// The reads that failed, and so what the detail lacks.
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let unlisted = |(kind, cause): (&String, &String)| Problem::Unlisted {
            kind: kind.clone(),
            cause: cause.clone(),
        };
        let mut problems: Vec<Problem> = self.listing.unreadable.iter().map(unlisted).collect();
        if let Observed::Failed(cause) = &self.pods {
            problems.push(Problem::Unlisted {
                kind: "Pod".into(),
                cause: cause.clone(),
            });
        }
        if let Observed::Failed(cause) = &self.load_balancers {
            problems.push(Problem::Unlisted {
                kind: "Service".into(),
                cause: cause.clone(),
            });
        }
        if let Observed::Failed(cause) = &self.listing.backends {
            problems.push(Problem::SleepBlocked(
                planner::Obstacle::GuardsFailed(cause.clone()).to_string(),
            ));
        }
        problems
    }
}

/// One for each namespace, in their order. What has been read of a namespace already is not read again.
pub(crate) async fn take_inventory<'a>(
    reader: &Reader<'_>,
    namespaces: &[(&Snapshot, &'a Reads)],
) -> Vec<Inventory<'a>> {
    let is_asleep = |snapshot: &Snapshot| snapshot.record().sleep.phase == State::Asleep && snapshot.is_namespace();
    let unread = namespaces
        .iter()
        .filter(|(_, reads)| reads.reading < Reading::Everything);
    let unread: Vec<&Snapshot> = unread.map(|(snapshot, _)| *snapshot).collect();
    let mut newly_read = reader.workloads(&unread, Reading::Everything).await.into_iter();
    let sleeping: HashSet<&str> = namespaces
        .iter()
        .filter(|(it, _)| is_asleep(it))
        .map(|(it, _)| it.name())
        .collect();
    let api = &reader.pass.api;
    let mut load_balancers = if sleeping.is_empty() {
        Ok(HashMap::new())
    } else {
        api.load_balancers(&sleeping).await
    };
    let mut inventories = Vec::new();
    for (snapshot, reads) in namespaces {
        let mut listing = match reads.reading {
            Reading::Everything => Cow::Borrowed(&reads.listing),
            Reading::Nothing | Reading::Recorded => Cow::Owned(newly_read.next().unwrap_or_default().listing),
        };
        // A sleeping namespace's record has its backends. One that waits for Jobs is looked at every tick, and can do
        // without them until its sleep begins.
        if listing.backends.is_unread() && !is_asleep(snapshot) && snapshot.record().sleep.deferral.is_none() {
            listing.to_mut().backends = reader.backends(snapshot).await;
        }
        let pods = if is_asleep(snapshot) {
            reader.pods_of(snapshot).await
        } else {
            Observed::NotRead
        };
        let load_balancers = match &mut load_balancers {
            _ if !is_asleep(snapshot) => Observed::NotRead,
            Ok(all) => Observed::Known(all.remove(snapshot.name()).unwrap_or_default()),
            Err(error) if error.code() == Some(403) => Observed::NotRead,
            Err(error) => Observed::Failed(error.to_string()),
        };
        if planner::needs::delays(snapshot.record(), &listing, reader.pass.now()) {
            reader.whole_pods.note_delays(snapshot, listing.to_mut()).boxed().await;
        }
        inventories.push(Inventory {
            listing,
            pods,
            load_balancers,
        });
    }
    inventories
}

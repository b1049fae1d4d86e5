//! Reads the workloads, safety checks and GitOps objects that a plan needs, and no others.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, stream};
use tokio::sync::OnceCell;

use super::observe::{Case, Run};
use crate::cluster::{ApiError, Callees, Groups};
use crate::gitops::GitOps;
use crate::model::kind::SCALED_OBJECT;
use crate::model::workload::link;
use crate::model::{Kind, Workload};
use crate::plan::{self, Reading, Seen};

/// Every kind that this cluster serves, and those that could not be looked up.
type Kinds = (Vec<Arc<Kind>>, BTreeMap<String, String>);

/// What several namespaces need is read once a run, and only if one does.
#[derive(Default)]
pub struct Shared {
    groups: OnceCell<Result<Groups, ApiError>>,
    kinds: OnceCell<Kinds>,
    callees: OnceCell<Result<Callees, ApiError>>,
    gitops: OnceCell<Arc<GitOps>>,
}

impl Run<'_> {
    pub async fn groups(&self) -> Result<&Groups, &ApiError> {
        self.shared.groups.get_or_init(|| self.api.groups()).await.as_ref()
    }

    /// The kind as this cluster serves it. If discovery fails, listing it will tell.
    async fn served(&self, kind: &Arc<Kind>) -> Option<Arc<Kind>> {
        if kind.needs_crd() {
            self.groups().await.map_or(Some(kind.clone()), |groups| groups.served(kind))
        } else {
            Some(kind.clone())
        }
    }

    pub async fn kinds(&self) -> &Kinds {
        let find = || async {
            let (mut kinds, mut unknown) = Kinds::default();
            for kind in Kind::built_in() {
                kinds.extend(self.served(kind).await);
            }
            for listed in &self.reconciler.config.kinds {
                let group = crate::model::kind::split_api_version(&listed.api_version).0;
                let name = Kind::unique_name(group, &listed.kind);
                if kinds.iter().any(|kind| kind.name == name)
                    || self.groups().await.is_ok_and(|groups| groups.versions(group).is_empty())
                {
                    continue;
                }
                match self.api.custom_kind(listed).await {
                    Ok(found) => kinds.extend(found.map(Arc::new)),
                    Err(cause) => drop(unknown.insert(name, cause)),
                }
            }
            (kinds, unknown)
        };
        self.shared.kinds.get_or_init(find).await
    }

    /// Reads workloads for these cases with one list per kind.
    pub async fn read(&self, cases: &mut [&mut Case], reading: Reading) {
        if cases.is_empty() || reading == Reading::Nothing {
            return;
        }
        let (everything, unknown) =
            if reading == Reading::Everything { self.kinds().await.clone() } else { Kinds::default() };
        let mut wanted: BTreeMap<String, (Arc<Kind>, HashSet<&str>)> = BTreeMap::new();
        for case in cases.iter() {
            for kind in everything.iter().cloned().chain(plan::recorded_kinds(case.record())) {
                wanted.entry(kind.name.clone()).or_insert((kind, HashSet::new())).1.insert(&case.namespace.name);
            }
        }
        // KEDA reports that it has scaled a target only after it has. Read in this order, a target that runs
        // despite that report has been scaled back up.
        let (scalers, others): (Vec<_>, Vec<_>) = wanted.iter().partition(|(name, _)| *name == SCALED_OBJECT);
        let mut lists = BTreeMap::new();
        for batch in [scalers, others] {
            let listed = join_all(batch.iter().map(|(_, (kind, namespaces))| self.list(kind, namespaces))).await;
            lists.extend(batch.iter().map(|(name, _)| *name).zip(listed));
        }
        let mut seen: HashMap<String, Seen> = HashMap::new();
        for (kind, (workloads, failures)) in lists {
            workloads
                .into_iter()
                .for_each(|workload| seen.entry(workload.namespace.clone()).or_default().workloads.push(workload));
            failures.into_iter().for_each(|(namespace, cause)| {
                drop(seen.entry(namespace).or_default().unreadable.insert(kind.clone(), cause))
            });
        }
        let unknown: BTreeMap<String, String> =
            unknown.into_iter().filter(|(kind, _)| !wanted.contains_key(kind)).collect();
        for case in cases {
            (case.seen, case.reading) = (seen.remove(&case.namespace.name).unwrap_or_default(), reading);
            case.seen.unreadable.extend(unknown.clone());
            case.seen.workloads.shrink_to_fit();
            link(&mut case.seen.workloads);
        }
    }

    /// The workloads of one kind, and the namespaces in which they could not be listed.
    async fn list(&self, kind: &Arc<Kind>, namespaces: &HashSet<&str>) -> (Vec<Workload>, Vec<(String, String)>) {
        let Some(kind) = self.served(kind).await else { return Default::default() };
        let error = match self.api.workloads(&kind, namespaces).await {
            Ok(workloads) => return (workloads, vec![]),
            Err(error) => error,
        };
        // The right may have been granted namespace by namespace, or one bad object may spoil the whole list.
        if namespaces.len() == 1 || !matches!(error.code(), Some(403 | 500)) {
            return (vec![], namespaces.iter().map(|namespace| (namespace.to_string(), error.to_string())).collect());
        }
        let each: Vec<_> = namespaces
            .iter()
            .map(|namespace| async {
                (namespace.to_string(), self.api.workloads(&kind, &HashSet::from([*namespace])).await)
            })
            .collect();
        let (mut workloads, mut failures) = (Vec::new(), Vec::new());
        for (namespace, listed) in stream::iter(each).buffer_unordered(16).collect::<Vec<_>>().await {
            match listed {
                Ok(found) => workloads.extend(found),
                Err(error) => failures.push((namespace, error.to_string())),
            }
        }
        (workloads, failures)
    }

    pub async fn callees(&self) -> &Result<Callees, ApiError> {
        self.shared.callees.get_or_init(|| self.api.callees()).await
    }

    pub async fn read_guards(&self, case: &mut Case) {
        let backends = match self.callees().await {
            Ok(callees) => self.api.backends(callees, &case.namespace.name).await,
            Err(error) => Err(error.clone()),
        };
        case.seen.backends = Some(backends.map_err(|error| error.to_string()));
    }

    /// Reads the deployers, and then the workloads again: what a sync wrote is seen only after it is known to have ended.
    pub async fn read_after_deployers(&self, cases: &mut [&mut Case]) {
        let Some(reading) = cases.iter().map(|case| case.reading).max() else { return };
        let gitops = self.gitops().await;
        self.read(cases, reading).await;
        for case in cases {
            case.seen.gitops = Some(gitops.clone());
        }
    }

    pub async fn gitops(&self) -> Arc<GitOps> {
        let read = || async {
            let mut gitops = GitOps::default();
            gitops.read_at = Some(self.now());
            match self.groups().await {
                Ok(groups) if self.cluster.argocd.is_none() => {
                    self.api.read_argocd(groups, &mut gitops).await;
                    gitops.prefer_local();
                    self.api.read_flux(groups, &mut gitops).await;
                }
                Ok(groups) => self.api.read_flux(groups, &mut gitops).await,
                Err(error) => drop(gitops.unreadable.insert("the API groups".into(), error.to_string())),
            }
            if let Some((location, hub)) = self
                .cluster
                .argocd
                .as_ref()
                .and_then(|it| Some((it, self.reconciler.config.cluster(&it.cluster).ok()?)))
            {
                let hub = self.reconciler.connector.api(hub).until(self.cutoff);
                match hub.groups().await {
                    Ok(groups) => hub.read_argocd(&groups, &mut gitops).await,
                    Err(error) => {
                        drop(gitops.unreadable.insert(format!("the cluster {}", location.cluster), error.to_string()))
                    }
                }
                gitops.prefer_destination(&location.destination);
            }
            Arc::new(gitops)
        };
        self.shared.gitops.get_or_init(read).await.clone()
    }
}

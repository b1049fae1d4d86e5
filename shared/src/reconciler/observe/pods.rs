//! Reads whole pods, to measure what they request and to learn why they do not start.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::TimeDelta;
use futures::FutureExt;
use tokio::sync::{Mutex, OnceCell};

use super::fresh::Fresh;
use crate::kubernetes::{Api, ApiError};
use crate::model::node::Node;
use crate::model::workload::pod::Pod;
use crate::model::{Resources, Time};
use crate::planner::input::delays;
use crate::planner::input::usage::{self, GpuShares};
use crate::planner::{Snapshot, Workloads};

/// Whole pods are large. So this many namespaces get a list of their own, and only a pass that needs the pods of
/// more namespaces lists those of the whole cluster.
const MOST_OWN_LISTS: usize = 3;

/// An Event's time is in whole seconds, and by its controller's clock.
const EVENT_TIME_ERROR: TimeDelta = TimeDelta::seconds(5);

/// One list of pods, by namespace.
type PodList = Result<HashMap<String, Vec<Pod>>, ApiError>;

/// The reads of pods and of what pods run on that one pass has made.
pub(crate) struct PodReader<'a> {
    api: &'a Api,
    /// The namespaces of this pass.
    namespaces: Vec<String>,
    own_lists: Mutex<HashMap<String, Arc<Fresh<PodList>>>>,
    shared_list: Fresh<PodList>,
    nodes: OnceCell<Result<Vec<Node>, ApiError>>,
    gpu_shares: OnceCell<GpuShares>,
    overheads: OnceCell<HashMap<String, Resources>>,
}

impl<'a> PodReader<'a> {
    pub(super) fn new(api: &'a Api, namespaces: Vec<String>) -> Self {
        Self {
            api,
            namespaces,
            own_lists: Mutex::default(),
            shared_list: Fresh::default(),
            nodes: OnceCell::new(),
            gpu_shares: OnceCell::new(),
            overheads: OnceCell::new(),
        }
    }

    /// The cluster's nodes.
    pub(crate) async fn nodes(&self) -> &Result<Vec<Node>, ApiError> {
        self.nodes.get_or_init(|| self.api.nodes().boxed()).await
    }

    /// A list that has this namespace's pods in it.
    async fn list(&self, snapshot: &Snapshot) -> Arc<PodList> {
        let since = snapshot.cluster_state.moment;
        let own_list = {
            let mut lists = self.own_lists.lock().await;
            if lists.len() < MOST_OWN_LISTS {
                lists.entry(snapshot.name().into()).or_default();
            }
            lists.get(snapshot.name()).cloned()
        };
        let read = async |namespaces: HashSet<&str>| self.api.whole_pods(&namespaces).boxed().await;
        match own_list {
            Some(list) => list.get(since, read([snapshot.name()].into())).await,
            None => {
                let read_all = async { read(self.namespaces.iter().map(String::as_str).collect()).await };
                self.shared_list.get(since, read_all).await
            }
        }
    }

    /// Gives the workloads what their pods really request. If the pods cannot be listed, this returns why. The
    /// workloads then go by their templates, and only their ready replicas count.
    pub(super) async fn measure(&self, snapshot: &Snapshot, listing: &mut Workloads) -> Option<ApiError> {
        let list = self.list(snapshot).await;
        let pods = pods_in(&list, snapshot);
        let (no_gpus, no_overheads) = (GpuShares::default(), HashMap::new());
        let mut gpus = &no_gpus;
        if usage::needs_gpu_shares(listing, pods) {
            let read = async || GpuShares::of(self.nodes().await.as_deref().unwrap_or_default());
            gpus = self.gpu_shares.get_or_init(read).await;
        }
        let mut overheads = &no_overheads;
        if usage::needs_overheads(listing, pods) {
            let read = async || self.api.overheads().boxed().await.unwrap_or_default();
            overheads = self.overheads.get_or_init(read).await;
        }
        usage::measure(listing, pods, gpus, overheads);
        listing.are_pods_unlisted = list.is_err();
        list.as_ref().as_ref().err().cloned()
    }

    /// Tells the workloads that are not ready why. After a failed read, a wake says only how many pods are ready.
    pub(crate) async fn note_delays(&self, snapshot: &Snapshot, listing: &mut Workloads) {
        let list = self.list(snapshot).await;
        let pods = pods_in(&list, snapshot);
        let mut failed_creates = HashMap::new();
        if list.is_ok() && delays::needs_events(listing, pods) {
            // An Event lasts for an hour, and may be from an earlier wake.
            let restored = snapshot.record().all_entries().map(|entry| entry.since).min();
            let since = restored.map_or(Time::MIN_UTC, |time| time - EVENT_TIME_ERROR);
            failed_creates = self
                .api
                .failed_creates(snapshot.name(), since)
                .boxed()
                .await
                .unwrap_or_default();
        }
        delays::note_delays(listing, pods, &failed_creates);
    }
}

fn pods_in<'a>(list: &'a PodList, snapshot: &Snapshot) -> &'a [Pod] {
    let own = list.as_ref().ok().and_then(|all| all.get(snapshot.name()));
    own.map_or(&[], Vec::as_slice)
}

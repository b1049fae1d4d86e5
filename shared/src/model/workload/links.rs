//! Fills in what a workload has from another.

use std::collections::HashMap;

use super::object::Workload;
use crate::model::kind::{STATEFUL_SET, Switch};
use crate::model::reference::Ref;
use crate::model::status::skip::Skip;

/// Gives Rollouts the template that they borrow, ScaledObjects the pods of their target, and an operator's
/// resources the pods of their StatefulSets.
pub fn link(workloads: &mut [Workload]) {
    link_operators(workloads);
    if workloads
        .iter()
        .all(|workload| workload.template_from.is_none() && workload.target.is_none())
    {
        return;
    }
    let index: HashMap<Ref, usize> = workloads
        .iter()
        .enumerate()
        .map(|(i, workload)| (workload.id.clone(), i))
        .collect();
    let find = |workloads: &[Workload], id: &Option<Ref>| Some(workloads[*index.get(id.as_ref()?)?].clone());
    for i in 0..workloads.len() {
        if let Some(source) = find(workloads, &workloads[i].template_from) {
            workloads[i].pod_keys.clone_from(&source.pod_keys);
            workloads[i].software = source.software.clone();
            workloads[i].runtime_class.clone_from(&source.runtime_class);
            workloads[i].borrow_template(source);
        }
    }
    for i in 0..workloads.len() {
        if let Some(target) = find(workloads, &workloads[i].target) {
            if let Some(position) = index.get(&target.id) {
                workloads[*position].settings.is_autoscaled = true;
            }
            workloads[i].borrow_pods(target);
        }
    }
}

/// Passes on what has been learnt of some workloads' pods since `link`, to the workloads that speak for those pods.
pub(crate) fn share_pods(workloads: &mut [Workload]) {
    for position in 0..workloads.len() {
        let parent = &workloads[position];
        if parent.kind.has_stateful_sets() {
            let is_its_set = |it: &&Workload| it.kind.is_stateful_set() && it.controller.as_ref() == Some(&parent.id);
            let sets: Vec<Workload> = workloads.iter().filter(is_its_set).cloned().collect();
            workloads[position].count_pods_of(&sets);
        } else if let Some(id) = &parent.target
            && let Some(target) = workloads.iter().find(|it| it.id == *id).cloned()
        {
            workloads[position].count_pods_of(&[target]);
        }
    }
}

impl Workload {
    fn borrow_template(&mut self, source: Self) {
        self.requests = source.requests;
        self.pod_labels = source.pod_labels;
        self.template = source.template;
    }

    /// Takes the pods of these workloads for its own. They are all alike.
    fn count_pods_of(&mut self, owners: &[Self]) {
        self.placed = Some(owners.iter().map(Self::replicas_on_nodes).sum());
        self.delay = owners.iter().find_map(|owner| owner.delay.clone());
        if let Some(first) = owners.first() {
            self.requests = first.requests;
        }
    }

    fn borrow_pods(&mut self, target: Self) {
        self.count_pods_of(std::slice::from_ref(&target));
        self.replicas = target.replicas;
        self.ready_replicas = target.ready_replicas;
        self.status_is_behind = target.status_is_behind;
        self.operator.pods = target.operator.pods;
        self.software.store = target.software.store;
        self.borrow_template(target);
    }
}

/// The Zalando operator sets no owner by default. It names the StatefulSet and the connection pooler after the cluster.
fn is_run_for(child: &Workload, parent: &Workload) -> bool {
    match &child.controller {
        Some(owner) => owner.kind == parent.kind.api_kind() && owner.name == parent.id.name,
        None => {
            let suffix = child.id.name.strip_prefix(&parent.id.name);
            let is_named_after_it = matches!(
                (child.id.kind == STATEFUL_SET, suffix),
                (true, Some("")) | (false, Some("-pooler" | "-pooler-repl"))
            );
            parent.kind.group == "acid.zalan.do" && child.id.kind != parent.id.kind && is_named_after_it
        }
    }
}

fn link_operators(workloads: &mut [Workload]) {
    for position in 0..workloads.len() {
        if !matches!(workloads[position].kind.switch, Switch::Field(_)) {
            continue;
        }
        let mut parent = workloads[position].clone();
        let mut sets = Vec::new();
        for child in workloads.iter_mut().filter(|child| is_run_for(child, &parent)) {
            child.controller = Some(parent.id.clone());
            if child.id.kind == STATEFUL_SET {
                sets.push(child.clone());
            }
        }
        parent.deletes_claims |= sets.iter().any(|set| set.deletes_claims);
        if parent.kind.has_stateful_sets() {
            parent.borrow_sets(&sets);
        }
        workloads[position] = parent;
    }
}

impl Workload {
    /// A sharded Prometheus has several, all alike.
    fn borrow_sets(&mut self, sets: &[Workload]) {
        self.count_pods_of(sets);
        self.replicas = sets.iter().map(|set| set.replicas).sum();
        self.ready_replicas = sets.iter().map(|set| set.ready_replicas).sum();
        self.status_is_behind |= sets.iter().any(|set| set.status_is_behind);
        self.rolling_out = sets.iter().any(|set| set.rolling_out);
        self.reports_off = !sets.is_empty() && sets.iter().all(|set| set.is_off() && set.ready_replicas == 0);
        let Some(first) = sets.first() else {
            self.settings.obstacle = Some(Skip::MayLoseData);
            return;
        };
        self.pod_labels.clone_from(&first.pod_labels);
        if !sets.iter().all(|set| set.has_claims) {
            self.settings.obstacle = Some(Skip::LosesData);
        }
    }
}

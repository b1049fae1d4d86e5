//! Matches workloads that no path leads to with the deployers whose paths lead nowhere, as with piped output.

use std::collections::{HashMap, HashSet};

use clusternap_core::gitops::GitOps;
use clusternap_core::model::fields::Fields;
use serde_json::json;

use super::surroundings::Surroundings;
use crate::repository::render::chart::RELEASE_NAME;
use crate::repository::render::rendered::Deployment;
use crate::repository::render::walk::Walk;
use crate::repository::scan::manifest::Manifest;

/// The deployers whose paths lead nowhere, as candidates for the workloads that no path leads to.
pub(crate) struct Guesses<'a> {
    /// For what a tool has rendered, whose source may be anywhere.
    pub for_output: GitOps,
    /// For the repository's own files.
    pub for_sources: GitOps,
    by_title: HashMap<String, Vec<&'a Deployment>>,
}

impl<'a> Guesses<'a> {
    pub(crate) fn new(walk: &'a Walk, surroundings: &Surroundings) -> Self {
        let mut by_title: HashMap<String, Vec<&Deployment>> = HashMap::new();
        let mut unfollowed: Vec<&Deployment> = walk.deployments.iter().filter(|it| it.rendered.is_err()).collect();
        for deployment in &unfollowed {
            by_title
                .entry(deployment.deployer.title())
                .or_default()
                .push(deployment);
        }
        // Two deployers that act alike show as well as a thousand that the workload could be from several.
        let loose = walk
            .loose
            .iter()
            .flat_map(|it| &it.manifests)
            .filter(|_| unfollowed.len() > 2);
        let named: HashSet<String> = loose.flat_map(names_in_marks).collect();
        let mut alike: HashMap<String, usize> = HashMap::new();
        unfollowed.retain(|it| {
            let count = alike.entry(behaviour(it)).or_default();
            *count += 1;
            *count <= 2
                || named.contains(&it.deployer.name)
                || named.contains(it.deployer.object().text("/spec/releaseName"))
        });
        let near = unfollowed
            .iter()
            .filter(|it| it.rendered.as_ref().is_err_and(|it| !it.is_elsewhere()));
        Self {
            for_output: surroundings.gitops(unfollowed.iter().map(|it| &it.deployer)),
            for_sources: surroundings.gitops(near.map(|it| &it.deployer)),
            by_title,
        }
    }

    /// The deployer that a verdict names, if that is just one.
    pub(crate) fn named(&self, managed_by: Option<&String>) -> Option<&'a Deployment> {
        let (first, others) = self.by_title.get(managed_by?)?.split_first()?;
        others
            .iter()
            .all(|it| it.deployer.place == first.deployer.place)
            .then_some(first)
    }
}

fn names_in_marks(manifest: &Manifest) -> Vec<String> {
    let object = manifest.object();
    let mut marks = object.pairs("/metadata/labels");
    marks.extend(object.pairs("/metadata/annotations"));
    marks.retain(|key, _| {
        key == RELEASE_NAME
            || ["/instance", "fluxcd.io/name", "/tracking-id"]
                .iter()
                .any(|it| key.ends_with(it))
    });
    marks
        .values()
        .filter_map(|value| value.split(':').next()?.rsplit('_').next())
        .map(String::from)
        .collect()
}

/// All that a verdict takes from a deployer, but for its name.
fn behaviour(deployment: &Deployment) -> String {
    let deployer = &deployment.deployer;
    let mut object = deployer.object();
    if let Some(spec) = object.get_mut("spec").and_then(|spec| spec.as_object_mut()) {
        let what_it_deploys = [
            "source",
            "sources",
            "path",
            "sourceRef",
            "chart",
            "chartRef",
            "values",
            "releaseName",
        ];
        spec.retain(|key, _| !what_it_deploys.contains(&key.as_str()));
    }
    let is_elsewhere = deployment.rendered.as_ref().is_err_and(|it| it.is_elsewhere());
    json!([
        deployer.kind,
        deployer.destination(),
        object["spec"],
        object["metadata"]["annotations"],
        is_elsewhere
    ])
    .to_string()
}

//! Works out, for each deployer's manifest, what a fix in that manifest must leave alone.

use std::collections::HashMap;

use clusternap_core::gitops::DeployerScope;

use super::verdicts::Verdicts;
use crate::repository::render::walk::Walk;
use crate::repository::scan::manifest::Place;
use crate::repository::scan::obstacle::ObstacleKind;

/// The scope of each deployer's manifest. One that is not listed deploys only what sleeps.
pub(crate) type Scopes = HashMap<Place, DeployerScope>;

/// Only the manifests that need a fix are listed. `is_to_fix` says whether a fix may reach a namespace.
pub(crate) fn gather(walk: &Walk, verdicts: &Verdicts, is_to_fix: impl Fn(&str) -> bool) -> Scopes {
    let with_fixes = verdicts.workloads.iter().filter(|it| !it.advice.fixes.is_empty());
    let mut scopes: Scopes = with_fixes
        .filter_map(|it| Some((it.deployer.clone()?, DeployerScope::default())))
        .collect();
    let all = verdicts
        .workloads
        .iter()
        .map(|it| (it, false))
        .chain(verdicts.bystanders.iter().map(|it| (it, true)));
    for (judged, is_bystander) in all {
        let Some(scope) = judged.deployer.as_ref().and_then(|place| scopes.get_mut(place)) else {
            continue;
        };
        let advice = &judged.advice;
        if !is_to_fix(&advice.namespace) {
            scope.has_awake_namespaces = true;
        } else if is_bystander {
            scope.bystanders.insert((advice.namespace.clone(), advice.id.clone()));
        }
    }
    for deployment in &walk.deployments {
        if let (Err(obstacle), Some(scope)) = (&deployment.rendered, scopes.get_mut(&deployment.deployer.place)) {
            scope.has_awake_namespaces |=
                obstacle.kind == ObstacleKind::Excluded || !is_to_fix(&deployment.deployer.destination());
        }
    }
    scopes.retain(|_, scope| *scope != DeployerScope::default());
    scopes
}

//! Works out, for each deployer's manifest, what a fix in that manifest must leave alone.

use std::collections::HashMap;

use clusternap_core::gitops::DeployerScope;

use super::verdicts::Verdicts;
use crate::repository::render::walk::Walk;
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::manifest::{Deployer, Place};
use crate::repository::scan::obstacle::ObstacleKind;

/// The scope of each deployer's manifest. One that is not listed deploys only what sleeps.
pub(crate) type Scopes = HashMap<Place, DeployerScope>;

/// Only the manifests that need a fix are listed. `is_to_fix` says whether a fix may reach a namespace.
pub(crate) fn gather(catalog: &Catalog, walk: &Walk, verdicts: &Verdicts, is_to_fix: impl Fn(&str) -> bool) -> Scopes {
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
        let deployer = &deployment.deployer;
        let Some(scope) = scopes.get_mut(&deployer.place) else {
            continue;
        };
        let stays_awake = !is_to_fix(&deployer.destination());
        // A generator may find more in the folders that were not given.
        scope.has_awake_namespaces |=
            deployer.deployer == Some(Deployer::ApplicationSet) && !catalog.has_whole_checkout_of(&deployer.place.file);
        match &deployment.rendered {
            Err(obstacle) => scope.has_awake_namespaces |= obstacle.kind == ObstacleKind::Excluded || stays_awake,
            Ok(rendered)
                if rendered
                    .gaps
                    .iter()
                    .any(|gap| gap.obstacle.kind == ObstacleKind::Excluded) =>
            {
                scope.has_awake_namespaces |= stays_awake;
                scope.has_unread_files |= !stays_awake;
            }
            Ok(_) => {}
        }
    }
    scopes.retain(|_, scope| *scope != DeployerScope::default());
    scopes
}

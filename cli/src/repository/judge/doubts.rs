//! Where the files do not settle a verdict.

use clusternap_core::model::Kind;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Verdict;
use serde_json::Value;

use super::verdicts::Judged;
use crate::repository::render::rendered::{Deployment, Rendered};
use crate::repository::render::walk::Walk;
use crate::repository::scan::manifest::{Deployer, Manifest, has_placeholder, shown};
use crate::repository::scan::obstacle::{Obstacle, ObstacleKind};

/// The fields of a deployer's `spec`, or a CronJob's, that decide a verdict.
const DECIDING_FIELDS: [&str; 5] = ["syncPolicy", "ignoreDifferences", "driftDetection", "ignore", "suspend"];
/// With those, the words without which a patch cannot change one.
const DECIDING_WORDS: [&str; 4] = [
    "replicas",
    "toolkit.fluxcd.io/ssa",
    "toolkit.fluxcd.io/reconcile",
    "sync-options",
];

pub(crate) fn make_unknown(judged: &mut Judged, doubt: Obstacle) {
    let advice = &mut judged.advice;
    advice.reason = format!("{}; as the files stand, {}", doubt.message, advice.reason);
    advice.verdict = Verdict::Unknown;
    advice.fixes.clear();
    judged.withheld = None;
    judged.doubt = Some(doubt);
}

pub(crate) fn of_placeholders(manifest: &Manifest) -> Option<Obstacle> {
    if !has_placeholder(&manifest.text) {
        return None;
    }
    let object = manifest.object();
    let spec = match manifest.deployer {
        Some(Deployer::ApplicationSet) => object.field("/spec/template/spec"),
        _ => &object["spec"],
    };
    let field = DECIDING_FIELDS.iter().find(|field| holds_placeholder(&spec[**field]))?;
    Some(ObstacleKind::Placeholder.because(format!(
        "`{field}` of {} is a placeholder or encrypted",
        manifest.title()
    )))
}

fn holds_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => has_placeholder(text),
        Value::Array(items) => items.iter().any(holds_placeholder),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, it)| key != "managedNamespaceMetadata" && holds_placeholder(it)),
        _ => false,
    }
}

/// A Kustomization that could not be followed may patch anything that no other deployer accounts for.
pub(crate) fn of_unapplied_patches(deployments: &[Deployment]) -> Option<Obstacle> {
    let may_patch = |deployment: &&Deployment| {
        let is_near = deployment
            .rendered
            .as_ref()
            .is_err_and(|missing| !missing.is_elsewhere());
        is_near && {
            let object = deployment.deployer.object();
            let patches = format!(
                "{}{}",
                object.field("/spec/patches"),
                object.field("/spec/commonMetadata")
            );
            DECIDING_FIELDS
                .iter()
                .chain(&DECIDING_WORDS)
                .any(|word| patches.contains(word))
        }
    };
    let found = deployments.iter().find(may_patch)?;
    Some(ObstacleKind::Overridden.because(format!("the patches of {} may apply to it", found.deployer.title())))
}

/// An overlay that is nothing but a chart which was not fetched may be where the repository keeps its deployers.
pub(crate) fn of_hidden_deployers(walk: &Walk) -> Option<Obstacle> {
    let has_no_workload = |it: &&Rendered| !it.manifests.iter().any(|it| Kind::named(&it.kind).is_some());
    let mut gaps = walk.loose.iter().filter(has_no_workload).flat_map(|it| &it.gaps);
    let gap = gaps.find(|gap| gap.obstacle.kind == ObstacleKind::RemoteChart)?;
    let message = format!("its deployer may come from the chart in {}", shown(&gap.place.file));
    Some(ObstacleKind::RemoteChart.because(message))
}

//! Reads an event only for the namespaces that it names. What happened there, the reconciler finds out itself.

use std::collections::BTreeSet;

use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use clusternap_core::model::namespace::is_valid_name;
use serde_json::Value;

/// Past this, one look at everything is cheaper.
const MOST_NAMES: usize = 100;

/// What a deployer's event asks of the reconciler.
#[derive(Debug, PartialEq)]
pub(crate) enum Hint {
    Ignore,
    /// At these namespaces, or at all that sleep when none is named.
    Look(Vec<String>),
}

fn look<'a>(names: impl Iterator<Item = &'a str>) -> Hint {
    let names: BTreeSet<&str> = names.filter(|name| is_valid_name(name)).collect();
    Hint::Look(if names.len() > MOST_NAMES {
        vec![]
    } else {
        names.into_iter().map(String::from).collect()
    })
}

/// The body is the one that `infra/argocd-notifications.yaml` makes.
pub(crate) fn from_argocd(event: &Value) -> Result<Hint, Invalid> {
    if !event["app"].is_string() {
        return Err("the JSON has no `app`; use the template in infra/argocd-notifications.yaml".into());
    }
    let touched = event
        .list("/resources")
        .iter()
        .map(|resource| resource.text("/namespace"));
    Ok(look(touched.chain([event.text("/destination/namespace")])))
}

pub(crate) fn from_flux(event: &Value) -> Result<Hint, Invalid> {
    let kind = event["involvedObject"]["kind"]
        .as_str()
        .ok_or("the JSON has no `involvedObject`, so it is no Flux event")?;
    let is_heartbeat = event["reason"] == "ReconciliationSucceeded" || event["metadata"]["commit_status"] == "update";
    // `DriftDetected` changes nothing, and the correction has an event of its own.
    if is_heartbeat || event["reason"] == "DriftDetected" || !["Kustomization", "HelmRelease"].contains(&kind) {
        return Ok(Hint::Ignore);
    }
    // Lines read `Deployment/shop/web configured`. An upgrade lists no objects, and may target any namespace.
    let objects = event
        .text("/message")
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    Ok(look(
        objects
            .filter(|object| object.matches('/').count() == 2)
            .filter_map(|object| object.split('/').nth(1)),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn names(list: &[&str]) -> Hint {
        Hint::Look(list.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn flux_events_name_their_namespaces() {
        for (kind, reason, message, expected) in [
            (
                "Kustomization",
                "Progressing",
                "Namespace/b created\nDeployment/a/web configured\nService/b/web created",
                names(&["a", "b"]),
            ),
            (
                "HelmRelease",
                "DriftCorrected",
                "Cluster state of release x/y.v7 has been corrected:\nDeployment/a/api configured",
                names(&["a"]),
            ),
            (
                "HelmRelease",
                "UpgradeSucceeded",
                "Helm upgrade succeeded for release a/api.v8",
                names(&[]),
            ),
            (
                "Kustomization",
                "Progressing",
                "Deployment/../web configured",
                names(&[]),
            ),
            (
                "Kustomization",
                "ReconciliationSucceeded",
                "Reconciliation finished in 1s",
                Hint::Ignore,
            ),
            ("HelmRelease", "DriftDetected", "Deployment/a/api changed", Hint::Ignore),
            ("GitRepository", "NewArtifact", "stored artifact", Hint::Ignore),
        ] {
            assert_eq!(
                from_flux(&json!({"involvedObject": {"kind": kind}, "reason": reason, "message": message})),
                Ok(expected),
                "{message}"
            );
        }
        assert!(from_flux(&json!([])).is_err());
    }

    #[test]
    fn argocd_events_may_reach_past_their_destination() {
        let event = json!({"app": "shop", "destination": {"namespace": "a"}, "resources": [{"namespace": "b"}, {"kind": "ClusterRole"}]});
        assert_eq!(from_argocd(&event), Ok(names(&["a", "b"])));
        assert_eq!(from_argocd(&json!({"app": "shop", "resources": null})), Ok(names(&[])));
        assert!(from_argocd(&json!({})).is_err());
    }
}

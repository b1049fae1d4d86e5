//! Lets an overlay render without its remote bases.
//!
//! Kustomize fails if a patch, a generator or a count has no object to apply to, and that object may be in a base
//! that is not fetched. A patch with a `target` may match nothing, so each of those is rewritten in that form.

use clusternap_core::gitops::ARGOCD_SETTINGS;
use clusternap_core::manifest::objects;
use clusternap_core::model::fields::{Fields, split_api_version};
use serde_json::{Value, json};

/// The kinds to which kustomize's `replicas` applies.
const COUNTED_KINDS: &str = "Deployment|StatefulSet|ReplicaSet|ReplicationController";

/// `read` gives the text of a file that the kustomization names.
pub(crate) fn allow_missing_objects(kustomization: &mut Value, read: impl Fn(&str) -> Option<String>) {
    let Some(fields) = kustomization.as_object_mut() else {
        return;
    };
    // A variable only fills in text, in fields that no verdict turns on.
    fields.remove("vars");
    let mut take = |key: &str| fields.remove(key).unwrap_or_default().list("").to_vec();
    let as_patch = |item: Value| match read(item.text("")) {
        Some(_) => json!({"path": item}),
        None => json!({"patch": item}),
    };
    let mut patches: Vec<Value> = take("patchesStrategicMerge").into_iter().map(as_patch).collect();
    patches.extend(take("patches"));
    let mut patches: Vec<Value> = patches
        .into_iter()
        .flat_map(|patch| with_targets(patch, &read))
        .collect();
    patches.extend(take("replicas").iter().map(count_as_patch));
    let generators = ["configMapGenerator", "secretGenerator"].map(|key| (key, take(key)));
    for (key, list) in generators {
        fields.insert(key.into(), list.into_iter().filter_map(without_a_base).collect());
    }
    fields.insert("patches".into(), patches.into());
}

/// One patch for each object in it, with that object as its target.
fn with_targets(patch: Value, read: &impl Fn(&str) -> Option<String>) -> Vec<Value> {
    let text = patch.optional("/patch").or_else(|| read(patch.text("/path")));
    let found = objects("", &text.unwrap_or_default()).unwrap_or_default();
    if !patch["target"].is_null() || found.is_empty() {
        return vec![patch];
    }
    let targeted = |object: Value| {
        let target = json!({
            "group": regex::escape(split_api_version(object.text("/apiVersion")).0),
            "kind": object["kind"],
            "name": regex::escape(object.name()),
            "namespace": regex::escape(object.namespace()),
        });
        json!({"target": target, "patch": object.to_string(), "options": patch["options"]})
    };
    found.into_iter().map(targeted).collect()
}

fn count_as_patch(count: &Value) -> Value {
    let operation = json!([{"op": "add", "path": "/spec/replicas", "value": count["count"]}]);
    let target = json!({"kind": COUNTED_KINDS, "name": regex::escape(count.text("/name"))});
    json!({"target": target, "patch": operation.to_string()})
}

/// A generator that changes an object of a base is left out. Only Argo CD's settings bear on a verdict, and those
/// are made anew.
fn without_a_base(mut generator: Value) -> Option<Value> {
    if ["merge", "replace"].contains(&generator.text("/behavior")) {
        generator.get("name").filter(|name| *name == ARGOCD_SETTINGS)?;
        generator["behavior"] = "create".into();
        generator["options"] = json!({"disableNameSuffixHash": true});
    }
    Some(generator)
}

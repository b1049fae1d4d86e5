//! The custom resources that a downscaler turns off by setting a count to zero, and that ClusterNap has no preset for.

use serde_json::{Value, json};

use super::settings::Settings;
use crate::model::Kind;
use crate::model::kind::field_kind::{FieldSwitch, usual_plural};

/// The API version, the kind, and the field under `spec` that holds the count.
const KINDS: [(&str, &str, &str); 5] = [
    ("kafka.strimzi.io/v1", "KafkaBridge", "replicas"),
    ("kafka.strimzi.io/v1", "KafkaConnect", "replicas"),
    ("kafka.strimzi.io/v1", "KafkaMirrorMaker2", "replicas"),
    ("zalando.org/v1", "Stack", "replicas"),
    ("actions.github.com/v1alpha1", "AutoscalingRunnerSet", "minRunners"),
];

/// Each kind, with its item for `kinds` in the file. Where a version is not served, the cluster's preferred one is used.
pub(crate) fn custom_kinds() -> impl Iterator<Item = (Kind, Value)> {
    KINDS.into_iter().map(|(api_version, name, field)| {
        let kind = FieldSwitch::new(&["spec", field], 0.into()).of_kind(api_version, name, &usual_plural(name));
        let item = json!({"apiVersion": api_version, "kind": name, "field": format!("/spec/{field}"), "off": 0});
        (kind, item)
    })
}

/// Those of the kinds that the downscaler among these objects scales.
pub fn scaled_custom_kinds(objects: &[Value]) -> Vec<Kind> {
    let settings = Settings::read(objects);
    let is_scaled = |kind: &Kind| settings.resources().any(|it| kind.plural.eq_ignore_ascii_case(it));
    custom_kinds().map(|(kind, _)| kind).filter(is_scaled).collect()
}

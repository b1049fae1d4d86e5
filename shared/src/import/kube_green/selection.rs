//! Which workloads a SleepInfo puts to sleep, and to what size.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::import::translation::{Findings, Target};
use crate::manifest::documents;
use crate::model::fields::{Fields, scalar};
use crate::model::kind::field_kind::safe_path;
use crate::model::kind::presets::every_preset;
use crate::model::kind::{CRON_JOB, DEPLOYMENT, STATEFUL_SET};
use crate::model::{Invalid, Kind, Ref, Switch};

/// The first target that a workload is in decides: its sleep size, or `None` to leave it running.
pub(crate) type Selection = Vec<(Target, Option<u32>)>;

/// The kinds that it patches, each with its sleep size.
fn sizes(spec: &Value, place: &str, found: &mut Findings) -> BTreeMap<String, u32> {
    let switches = [
        ("suspendDeployments", true, DEPLOYMENT),
        ("suspendStatefulSets", true, STATEFUL_SET),
        ("suspendCronJobs", false, CRON_JOB),
    ];
    let mut sizes = BTreeMap::new();
    for (key, default, kind) in switches {
        if scalar(&spec[key]).map_or(default, |text| text.eq_ignore_ascii_case("true")) {
            sizes.insert(kind.to_string(), 0);
        }
    }
    for patch in spec.list("/patches") {
        let kind = Kind::unique_name(patch.text("/target/group"), patch.text("/target/kind"));
        // It replaces kube-green's own patch for that kind.
        sizes.remove(&kind);
        match size_after(patch, &kind, found) {
            Ok(size) => drop(sizes.insert(kind, size)),
            Err(cause) => found.untranslated.push(format!(
                "{place}: every {kind} will stay awake, because its patch {cause}"
            )),
        }
    }
    sizes
}

/// Makes the kind one that sleeps, if the patch sets a single field that ClusterNap may set.
fn size_after(patch: &Value, name: &str, found: &mut Findings) -> Result<u32, Invalid> {
    let operations: Value = documents("", patch.text("/patch"))
        .map_err(|_| "is not YAML")?
        .pop()
        .unwrap_or_default();
    let (pointer, off) = match operations.list("") {
        [only] if ["add", "replace"].contains(&only.text("/op")) => (only.text("/path"), &only["value"]),
        _ => return Err("does more than set one field".into()),
    };
    let group = patch.text("/target/group");
    if let Some(kind) = Kind::named(name) {
        let size = off.as_u64().and_then(|size| u32::try_from(size).ok());
        return match (&kind.switch, size) {
            _ if pointer != kind.switch.pointer() => {
                Err(format!("sets {pointer}, and ClusterNap sets {}", kind.switch.pointer()).into())
            }
            (Switch::Scale { .. }, Some(size)) => Ok(size),
            (Switch::Suspend, _) if *off == true => Ok(0),
            (Switch::Annotation { off: own, .. }, _) if scalar(off).as_ref() == Some(own) => Ok(0),
            _ => Err(format!("sets {off}, which ClusterNap does not").into()),
        };
    }
    for (preset, kind) in every_preset().filter(|(_, kind)| kind.group == group && kind.name == name) {
        let is_its_switch = pointer == kind.switch.pointer() && *off == 0;
        if is_its_switch || (group == "apps" && pointer.starts_with("/spec/template/spec/nodeSelector")) {
            found.add_preset(preset);
            return Ok(0);
        }
    }
    safe_path(pointer).map_err(|cause| cause.within("is refused"))?;
    if scalar(off).is_none() || !group.contains('.') {
        return Err("does not set a number, a boolean or a string in a custom resource".into());
    }
    // A patch names no version. Where this one is not served, the cluster's preferred one is used.
    let item =
        json!({"apiVersion": format!("{group}/v1"), "kind": patch.text("/target/kind"), "field": pointer, "off": off});
    match found.kinds.iter().find(|(_, names)| names.iter().any(|it| it == name)) {
        Some((known, _)) if *known != item => return Err("is not the one that another SleepInfo has for it".into()),
        Some(_) => {}
        None => found.kinds.push((item, vec![name.into()])),
    }
    Ok(0)
}

/// The workload that an item of `excludeRef` or `includeRef` names, if it names one.
fn named(item: &Value) -> Option<Ref> {
    item["kind"].is_string().then(|| Ref::parse(item)).flatten()
}

pub(crate) fn selection(spec: &Value, place: &str, found: &mut Findings) -> Selection {
    let sizes = sizes(spec, place, found);
    let mut selection = Selection::new();
    for item in spec.list("/excludeRef") {
        if let Some(id) = named(item).filter(|id| sizes.contains_key(&id.kind)) {
            selection.push((
                Target {
                    names: Some([id.name].into()),
                    ..Target::of_kinds([id.kind])
                },
                None,
            ));
        }
        // Any one label is enough to exclude.
        for pair in item.pairs("/matchLabels") {
            selection.push((
                Target {
                    labels: [pair].into(),
                    ..Target::default()
                },
                None,
            ));
        }
    }
    // To be included, a workload must have every label, and every name that is given for its kind.
    let mut by_size: BTreeMap<u32, Vec<&String>> = BTreeMap::new();
    let mut names: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut labelled = Some(Target::default());
    for item in spec.list("/includeRef") {
        if let Some(id) = named(item) {
            names.entry(id.kind).or_default().insert(id.name);
        }
        labelled = labelled.and_then(|so_far| {
            so_far.and(&Target {
                labels: item.pairs("/matchLabels"),
                ..Target::default()
            })
        });
    }
    let mut included = Vec::new();
    for (kind, size) in &sizes {
        match names.remove(kind) {
            Some(own) if own.len() == 1 => included.push((
                Target {
                    names: Some(own),
                    ..Target::of_kinds([kind])
                },
                *size,
            )),
            Some(_) => {}
            None => by_size.entry(*size).or_default().push(kind),
        }
    }
    included.extend(
        by_size
            .into_iter()
            .rev()
            .map(|(size, kinds)| (Target::of_kinds(kinds), size)),
    );
    for (target, size) in included {
        selection.extend(
            labelled
                .as_ref()
                .and_then(|it| it.and(&target))
                .map(|target| (target, Some(size))),
        );
    }
    selection.push((Target::default(), None));
    selection
}

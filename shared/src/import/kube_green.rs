//! kube-green's SleepInfos, and the Secrets in which it keeps original counts.

use std::collections::BTreeMap;

use base64::Engine;
use chrono::{NaiveDate, NaiveTime, TimeDelta};
use serde_json::Value;

use super::{Findings, Sleeper, Week};
use crate::model::manifest::{Fields, scalar};
use crate::model::{Kind, Ref};
use crate::schedule::Zone;

pub fn translate(objects: &[Value], found: &mut Findings) {
    let mut by_namespace: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for object in objects {
        if object.is("kube-green.com", "SleepInfo") {
            by_namespace.entry(object.namespace()).or_default().push(object);
        } else if object.is("", "Secret") && object.name().starts_with("sleepinfo-") {
            sleepers(object, found);
        }
    }
    for (namespace, infos) in by_namespace {
        let hours = match infos.as_slice() {
            _ if namespace.is_empty() => Err("the manifest names no namespace".into()),
            _ if found.namespaces.contains_key(namespace) => Err("a downscaler schedules this namespace too".into()),
            [only] => hours(&only["spec"]),
            _ => Err("the namespace has several, and ClusterNap gives a namespace one schedule".into()),
        };
        for info in infos {
            let place = format!("SleepInfo {namespace}/{}", info.name());
            let notes = hours.as_ref().map_or_else(
                |cause| vec![format!("no schedule was made, because {cause}")],
                |_| differences(&info["spec"]),
            );
            found
                .untranslated
                .extend(notes.into_iter().map(|note| format!("{place}: {note}")));
        }
        found
            .namespaces
            .extend(hours.ok().map(|hours| (namespace.into(), [hours].into())));
    }
}

/// Both times share `weekdays`, and the two operations alternate.
fn hours(spec: &Value) -> Result<(String, Week), String> {
    let monday = NaiveDate::from_isoywd_opt(2024, 1, chrono::Weekday::Mon)
        .unwrap_or_default()
        .and_time(NaiveTime::MIN);
    let weekdays = scalar(&spec["weekdays"]).ok_or("`weekdays` is missing")?;
    let firings = |key: &str, missing: &str| {
        let text = scalar(&spec[key]).ok_or(missing)?;
        let cron = text
            .split_once(':')
            .and_then(|(hour, minute)| format!("{minute} {hour} * * {weekdays}").parse::<croner::Cron>().ok());
        let cron = cron.ok_or_else(|| format!("`{key}: {text}` on `weekdays: {weekdays}` is not a time"))?;
        Ok::<_, String>(Week::of(|minute| {
            cron.is_time_matching(&(monday + TimeDelta::minutes(minute as i64)))
                .unwrap_or(false)
        }))
    };
    let down = firings("sleepAt", "`sleepAt` is missing")?;
    let up = firings("wakeUpAt", "it has no `wakeUpAt`, so it never wakes")?;
    if Week::of(|minute| up.at(minute) && down.at(minute)).any() {
        return Err("it sleeps and wakes in the same minute".into());
    }
    Ok((
        spec.optional("/timeZone")
            .map_or(Ok(Zone::UTC), |name| name.parse())?
            .to_string(),
        Week::latched(&up, &down),
    ))
}

fn differences(spec: &Value) -> Vec<String> {
    let kinds = [
        ("suspendDeployments", true, "Deployments"),
        ("suspendStatefulSets", true, "StatefulSets"),
        ("suspendCronJobs", false, "CronJobs"),
    ];
    let spared = kinds
        .into_iter()
        .filter(|(key, default, _)| !spec[key].as_bool().unwrap_or(*default));
    let spared = spared.map(|(key, _, kind)| {
        format!("{key} is off, but ClusterNap sleeps {kind} too; annotate those that must run with clusternap/exclude")
    });
    let lists = [
        ("excludeRef", "annotate these with clusternap/exclude"),
        ("includeRef", "annotate all the others with clusternap/exclude"),
        ("patches", "list these kinds under `kinds` if they have /scale"),
    ];
    let listed = lists
        .into_iter()
        .filter(|(key, _)| !spec[key].list("").is_empty())
        .map(|(key, remedy)| format!("{key} {}: {remedy}", spec[key]));
    spared.chain(listed).collect()
}

fn sleepers(secret: &Value, found: &mut Findings) {
    let entry = |key: &str| {
        let decoded = base64::engine::general_purpose::STANDARD
            .decode(secret["data"][key].as_str().unwrap_or_default())
            .unwrap_or_default();
        secret["stringData"][key].as_str().map_or(decoded, Vec::from)
    };
    let json = |key: &str| serde_json::from_slice::<Value>(&entry(key)).unwrap_or_default();
    if entry("operation-type") == b"WAKE_UP" {
        return;
    }
    let mut originals: BTreeMap<Ref, Value> = BTreeMap::new();
    for (qualified, undo) in json("original-resource-info").as_object().into_iter().flatten() {
        let kind = Kind::built_in()
            .iter()
            .find(|kind| *qualified == format!("{}.{}", kind.name, kind.group));
        for (name, patch) in undo.pairs("") {
            let patch: Value = serde_json::from_str(&patch).unwrap_or_default();
            match kind.and_then(|kind| Some((kind, patch.pointer(&kind.switch.pointer())?))) {
                Some((kind, original)) => drop(originals.insert(Ref::new(&kind.name, &name), original.clone())),
                None => found.untranslated.push(format!(
                    "{}/{qualified}/{name}: cannot adopt a custom patch; let kube-green wake it first",
                    secret.namespace()
                )),
            }
        }
    }
    // The older keys win for their kind.
    for (key, kind, field) in [
        ("deployment-replicas", "Deployment", "replicas"),
        ("cronjobs-info", "CronJob", "suspend"),
    ] {
        if let Value::Array(items) = json(key) {
            originals.retain(|id, _| id.kind != kind);
            originals.extend(
                items
                    .iter()
                    .map(|item| (Ref::new(kind, item.text("/name")), item[field].clone())),
            );
        }
    }
    found.asleep.extend(originals.into_iter().map(|(id, original)| Sleeper {
        namespace: secret.namespace().into(),
        id,
        original,
    }));
}

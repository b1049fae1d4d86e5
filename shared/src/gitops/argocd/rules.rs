//! Argo CD's `ignoreDifferences` rules, on an Application and in `argocd-cm`.

use std::collections::BTreeMap;

use globset::Glob;
use serde_json::Value;

use super::jq;
use crate::gitops::ruling::covers;
use crate::manifest::documents;
use crate::model::Workload;
use crate::model::fields::Fields;

pub(crate) const KEY_PREFIX: &str = "resource.customizations.ignoreDifferences.";
const HEALTH_PREFIX: &str = "resource.customizations.health.";

/// How far some rules protect a sleep, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cover {
    None,
    /// They ignore what certain managers own, and a sleep has no owner.
    ManagersOnly,
    /// A jq expression that only Argo CD can evaluate.
    Unclear,
    /// One of several `argocd-cm` ignores it, and any of them could be the one that applies.
    Disputed,
    Ignored,
}

/// What one rule's three lists do for the workload's switch.
pub(crate) fn cover(rule: &Value, workload: &Workload) -> Cover {
    let of_jq = |expression: &String| match jq::reaches_switch(expression, workload) {
        Some(true) => Cover::Ignored,
        Some(false) => Cover::None,
        None => Cover::Unclear,
    };
    let pointers = rule
        .texts("/jsonPointers")
        .iter()
        .any(|pointer| !pointer.is_empty() && covers(pointer, workload))
        .then_some(Cover::Ignored);
    let managers = (!rule.list("/managedFieldsManagers").is_empty()).then_some(Cover::ManagersOnly);
    rule.texts("/jqPathExpressions")
        .iter()
        .map(of_jq)
        .chain(pointers)
        .chain(managers)
        .max()
        .unwrap_or(Cover::None)
}

/// Argo CD's globs have `*`, `?`, `[a-z]` and `{a,b}`. One that is malformed matches nothing.
pub(crate) fn glob_matches(pattern: &str, text: &str) -> bool {
    // Compiling takes far longer than comparing, and most patterns are plain names.
    if !pattern.contains(['*', '?', '[', '{']) {
        return pattern == text;
    }
    pattern == "*" || Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}

/// An omitted group means the core group, and names take no globs.
pub(crate) fn selects(rule: &Value, workload: &Workload) -> bool {
    let is_exactly = |pointer: &str, actual: &str| ["", actual].contains(&rule.text(pointer));
    glob_matches(rule.text("/group"), &workload.kind.group)
        && glob_matches(rule.text("/kind"), workload.kind.api_kind())
        && is_exactly("/name", &workload.id.name)
        && is_exactly("/namespace", &workload.namespace)
}

/// A system-wide rule in the form of an Application's, which names its own group and kind.
pub(crate) fn with_target(rule: &Value, group: &str, kind: &str) -> Option<Value> {
    let mut rule = rule.as_object()?.clone();
    rule.insert("group".into(), group.into());
    rule.insert("kind".into(), kind.into());
    Some(rule.into())
}

/// The ConfigMap `argocd-cm`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub namespace: Option<String>,
    pub installation_id: Option<String>,
    pub tracking_label: Option<String>,
    /// Each `group_Kind` whose built-in health check is replaced.
    health_checks: Vec<String>,
    /// By `group/Kind`, which may hold globs.
    pub rules: BTreeMap<String, Value>,
}

impl Settings {
    pub(crate) fn parse(object: &Value) -> Self {
        let data = object.pairs("/data");
        let yaml = |text: &str| {
            documents("", text)
                .ok()
                .and_then(|found| found.into_iter().next())
                .unwrap_or_default()
        };
        let legacy = data
            .get("resource.customizations")
            .map(|text| yaml(text))
            .unwrap_or_default();
        let legacy = legacy
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, entry)| (key.clone(), yaml(entry.text("/ignoreDifferences"))));
        let split = data.iter().filter_map(|(key, text)| {
            let key = key.strip_prefix(KEY_PREFIX)?;
            Some((
                if key == "all" {
                    "*/*".into()
                } else {
                    key.replacen('_', "/", 1)
                },
                yaml(text),
            ))
        });
        Self {
            namespace: object.optional("/metadata/namespace"),
            installation_id: data.get("installationID").cloned(),
            health_checks: data
                .keys()
                .filter_map(|key| key.strip_prefix(HEALTH_PREFIX))
                .map(String::from)
                .collect(),
            tracking_label: data.get("application.instanceLabelKey").cloned(),
            // A split key replaces the legacy rule of the same key.
            rules: legacy.chain(split).collect(),
        }
    }

    pub(crate) fn cover(&self, workload: &Workload) -> Cover {
        let selects = |key: &str| {
            let (group, kind) = key.split_once('/').unwrap_or(("", key));
            glob_matches(group, &workload.kind.group) && glob_matches(kind, workload.kind.api_kind())
        };
        let selected = self.rules.iter().filter(|(key, _)| selects(key));
        selected
            .map(|(_, rule)| cover(rule, workload))
            .max()
            .unwrap_or(Cover::None)
    }

    pub(crate) fn as_rules(&self) -> Vec<Value> {
        let rules = self.rules.iter().filter_map(|(key, rule)| {
            let (group, kind) = key.split_once('/').unwrap_or(("", key));
            with_target(rule, group, kind)
        });
        rules.collect()
    }

    pub(crate) fn has_health_check(&self, workload: &Workload) -> bool {
        self.health_checks
            .contains(&format!("{}_{}", workload.kind.group, workload.kind.api_kind()))
    }
}

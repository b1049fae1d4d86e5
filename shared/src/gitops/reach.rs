//! Which workloads an ignore rule is for.
//!
//! A rule should cover the workloads that are added later, so it names a kind and no workload. But a rule also stops
//! Git from changing a count, so it must leave out the workloads and namespaces that do not sleep.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::kind::DEPLOYMENT;
use crate::model::text::some_of;
use crate::model::{Kind, Ref, Workload};

/// A new service is nearly always of one of these kinds, so a rule for either comes with a rule for the other.
const COMMON_KINDS: [&str; 2] = [DEPLOYMENT, "StatefulSet"];

/// What a rule for one workload must leave out.
pub(crate) struct Reach<'a> {
    pub workload: &'a Workload,
    /// The deployer's workloads that do not sleep, each with its namespace.
    pub bystanders: BTreeSet<&'a (String, Ref)>,
    /// The deployer also deploys to a namespace that does not sleep, or it may.
    pub has_awake_namespaces: bool,
    /// Not all of the deployer's workloads are known.
    pub has_unread_files: bool,
}

/// The workloads that one rule selects.
#[derive(Debug, PartialEq)]
pub(crate) struct Target {
    pub kind: Arc<Kind>,
    /// `None` for every namespace.
    pub namespace: Option<String>,
    pub names: Names,
}

/// The names that a rule selects.
#[derive(Debug, PartialEq)]
pub(crate) enum Names {
    All,
    AllBut(Vec<String>),
    Only(String),
}

impl<'a> Reach<'a> {
    /// For a verdict whose fix is not shown.
    pub(crate) fn unlimited(workload: &'a Workload) -> Self {
        Self {
            workload,
            bystanders: BTreeSet::new(),
            has_awake_namespaces: false,
            has_unread_files: false,
        }
    }

    /// The target of each rule. `most_exceptions` is how many names a rule of this deployer can leave out.
    pub(crate) fn targets(&self, most_exceptions: usize) -> Vec<Target> {
        let own = &self.workload.kind;
        let kinds = match COMMON_KINDS.contains(&own.name.as_str()) {
            true => Vec::from_iter(COMMON_KINDS.into_iter().filter_map(Kind::named)),
            false => vec![own.clone()],
        };
        kinds
            .into_iter()
            .filter_map(|kind| self.target(kind, most_exceptions))
            .collect()
    }

    /// The widest target of one kind that has no bystander in it.
    fn target(&self, kind: Arc<Kind>, most_exceptions: usize) -> Option<Target> {
        let Workload { namespace, id, .. } = self.workload;
        let is_own_kind = kind.name == id.kind;
        let names_within = |scope: Option<&String>| {
            let of_kind = self.bystanders.iter().filter(|(_, id)| id.kind == kind.name);
            let in_scope = of_kind.filter(|(namespace, _)| scope.is_none_or(|it| it == namespace));
            let names: BTreeSet<&String> = in_scope.map(|(_, id)| &id.name).collect();
            match names.len() {
                _ if self.has_unread_files => None,
                0 => Some(Names::All),
                _ if names.len() > most_exceptions || (is_own_kind && names.contains(&id.name)) => None,
                _ => Some(Names::AllBut(names.into_iter().cloned().collect())),
            }
        };
        let is_named = !namespace.is_empty() && !namespace.contains(['{', '$']);
        let own_namespace = Some(namespace).filter(|_| is_named);
        let widest = own_namespace.filter(|_| self.has_awake_namespaces);
        let wide = [widest, own_namespace]
            .into_iter()
            .find_map(|scope| Some((scope, names_within(scope)?)));
        let is_elsewhere_too = self
            .bystanders
            .iter()
            .any(|(place, other)| other == id && place != namespace);
        let narrow = (
            own_namespace.filter(|_| widest.is_some() || is_elsewhere_too),
            Names::Only(id.name.clone()),
        );
        let (scope, names) = wide.or(is_own_kind.then_some(narrow))?;
        Some(Target {
            kind,
            namespace: scope.cloned(),
            names,
        })
    }

    /// A sentence on what the rules mean for the workloads that are added later.
    pub(crate) fn describe(&self, targets: &[Target]) -> String {
        if self.has_unread_files {
            return " The rule names the workload, because `--exclude` hides files that the same deployer reads."
                .into();
        }
        if targets.iter().any(|it| matches!(it.names, Names::Only(_))) {
            let of_kind = self
                .bystanders
                .iter()
                .filter(|(_, id)| id.kind == self.workload.id.kind);
            let names: BTreeSet<&Ref> = of_kind.map(|(_, id)| id).collect();
            return format!(
                " The rule must not reach {}, which never sleeps, so each new workload needs a rule of its own.",
                some_of(names.iter())
            );
        }
        " The rule also covers the workloads that are added later.".into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The targets for the Deployment `dev/web`, as `KIND NAMESPACE NAMES`.
    fn targets(bystanders: &[&str], has_awake_namespaces: bool, most_exceptions: usize) -> String {
        let metadata = json!({"metadata": {"name": "web", "namespace": "dev"}});
        let workload = Workload::parse(&Kind::named(DEPLOYMENT).unwrap(), &metadata);
        let parse = |text: &&str| {
            let parts = Vec::from_iter(text.split('/'));
            (parts[0].to_string(), Ref::new(parts[1], parts[2]))
        };
        let bystanders: BTreeSet<(String, Ref)> = bystanders.iter().map(parse).collect();
        let reach = Reach {
            workload: &workload,
            bystanders: bystanders.iter().collect(),
            has_unread_files: false,
            has_awake_namespaces,
        };
        let spell = |it: &Target| {
            format!(
                "{} {} {:?}",
                &it.kind.name[..1],
                it.namespace.as_deref().unwrap_or("*"),
                it.names
            )
        };
        Vec::from_iter(reach.targets(most_exceptions).iter().map(spell))
            .join(", ")
            .replace('"', "")
    }

    #[test]
    fn a_rule_is_as_wide_as_it_can_be_with_no_bystander_in_it() {
        for (bystanders, has_awake_namespaces, most_exceptions, expected) in [
            (&[][..], false, 0, "D * All, S * All"),
            (&[], true, 0, "D dev All, S dev All"),
            (&["dev/Deployment/gate"], false, 9, "D * AllBut([gate]), S * All"),
            (&["dev/Deployment/gate"], false, 0, "D * Only(web), S * All"),
            (&["dev/Deployment/gate"], true, 0, "D dev Only(web), S dev All"),
            (&["dev/StatefulSet/db"], false, 0, "D * All"),
            (&["qa/Deployment/gate"], false, 0, "D dev All, S * All"),
            (&["qa/Deployment/web"], false, 9, "D dev All, S * All"),
            (
                &["qa/Deployment/web", "dev/Deployment/gate"],
                false,
                0,
                "D dev Only(web), S * All",
            ),
        ] {
            assert_eq!(
                targets(bystanders, has_awake_namespaces, most_exceptions),
                expected,
                "{bystanders:?}"
            );
        }
    }
}

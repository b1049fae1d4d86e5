//! Whether anything still runs that may be using a database in AWS.

use std::collections::HashMap;

use super::surroundings::Surroundings;
use super::users::Users;
use crate::model::Namespace;
use crate::model::asset::USERS_TAG;
use crate::model::workload::pod::LivePod;

/// Why the database must stay up. Any pod in its namespaces is taken for a client, be it excluded from the sleep or
/// only slow to stop.
pub(crate) fn obstacle(
    pods: &HashMap<String, Vec<LivePod>>,
    users: &Users,
    is_dry_run: bool,
    around: &Surroundings<'_>,
) -> Option<String> {
    // In a dry run and in a preview, no pod has really gone.
    let is_dry_run = is_dry_run || around.is_preview;
    around.namespaces.iter().find_map(|(name, user)| {
        let is_named = users.includes(name, user);
        let is_system = || {
            Namespace {
                name: name.to_string(),
                ..Namespace::default()
            }
            .is_protected()
        };
        let may_use_it = is_named || (*users == Users::All && !is_system());
        let pod = pods
            .get(*name)?
            .first()
            .filter(|_| may_use_it && (user.is_awake || !is_dry_run))?;
        let state = if pod.is_stopping { "is still stopping" } else { "runs" };
        let advice = if is_named {
            String::new()
        } else {
            format!("; if {name} does not use it, list its namespaces in the tag {USERS_TAG} in place of `all`")
        };
        Some(format!("the pod {name}/{} {state}{advice}", pod.name))
    })
}

//! All that one deployer deploys, as far as it limits a fix.

use std::collections::BTreeSet;

use crate::model::Ref;

/// Some workloads that do not sleep, each with its namespace.
pub(crate) type Bystanders = BTreeSet<(String, Ref)>;

/// What the files of a repository show of all that one deployer's manifest deploys, in every overlay that uses it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeployerScope {
    /// Its workloads that do not sleep, in namespaces that do.
    pub bystanders: BTreeSet<(String, Ref)>,
    /// It also deploys to a namespace that does not sleep.
    pub has_awake_namespaces: bool,
    /// Some files that it deploys to a namespace that sleeps were left out, so any workload may be a bystander.
    pub has_unread_files: bool,
}

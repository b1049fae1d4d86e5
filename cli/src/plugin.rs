//! `kubectl nap`: under the name `kubectl-nap`, a command with no namespace is for the current namespace.

use std::path::PathBuf;

use clusternap_core::kubernetes::current_namespace;

use crate::args::{SleepArgs, Subcommand, WakeArgs};
use crate::session::CommandError;

/// Whether this program was started by the name that kubectl looks for.
pub(crate) fn is_a_kubectl_plugin() -> bool {
    let program = std::env::args_os().next().map(PathBuf::from);
    program.is_some_and(|path| path.file_stem().is_some_and(|name| name == "kubectl-nap"))
}

/// The place for a namespace in a command that needs one, if none was given.
fn missing_namespace(command: &mut Subcommand, is_a_plugin: bool) -> Option<&mut Option<String>> {
    match command {
        Subcommand::Wake(WakeArgs { target, .. })
        | Subcommand::Sleep(SleepArgs { target, .. })
        | Subcommand::Resume(target) => target.namespaces.is_empty().then_some(&mut target.namespaces.namespace),
        Subcommand::Status {
            namespaces,
            all_namespaces: false,
        } if is_a_plugin && namespaces.is_empty() => Some(&mut namespaces.namespace),
        Subcommand::Cancel(args) if args.name.is_none() => Some(&mut args.namespace),
        Subcommand::History(args) if args.name.is_none() => Some(&mut args.namespace),
        Subcommand::Schedule(args) if args.name.is_none() && args.awake.is_empty() && args.asleep.is_empty() => {
            Some(&mut args.namespace)
        }
        _ => None,
    }
    .filter(|namespace| namespace.is_none())
}

/// Fills in the current namespace for a plugin. Under its own name, the command never guesses a namespace.
pub(crate) fn require_a_namespace(command: &mut Subcommand) -> Result<(), CommandError> {
    let is_a_plugin = is_a_kubectl_plugin();
    let cause = match command {
        Subcommand::Schedule(args) if args.set.is_empty() && !args.reset => {
            "give a schedule's name, --namespace NAMESPACE, --awake or --asleep"
        }
        Subcommand::Schedule(_) => "say whose hours to change, with --namespace NAMESPACE",
        Subcommand::Cancel(_) => "give a namespace and an ID, as in `clusternap cancel shop-dev 3fa9c1`",
        Subcommand::History(_) => "name a namespace, as in `clusternap history shop-dev`",
        _ => "name one namespace or more, or give -l LABELS",
    };
    match missing_namespace(command, is_a_plugin) {
        None => {}
        Some(_) if !is_a_plugin => return Err(CommandError::Usage(cause.into())),
        Some(namespace) => *namespace = Some(current_namespace().map_err(CommandError::usage)?),
    }
    Ok(())
}

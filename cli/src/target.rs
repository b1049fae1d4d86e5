//! Gives a command to each namespace that `wake`, `sleep` or `resume` names.

use std::io::IsTerminal;

use clusternap_core::config::Cluster;
use clusternap_core::model::command::holder_name;
use clusternap_core::model::command::selection::Selection;
use clusternap_core::model::status::problem::Severity;
use clusternap_core::model::status::{State, Summary};
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::{Command, CommandKind, Invalid, Namespace, Trigger};
use clusternap_core::reconciler::{Limits, Reconciler, RunReport};
use clusternap_core::schedule::Zone;

use crate::args::Target;
use crate::session::{CommandError, Session};
use crate::summaries::with_names;
use crate::{output, runs, selection};

/// How `give` makes each namespace's command.
pub(crate) struct Wish<'a> {
    /// From a namespace's name and the zone of its schedule.
    pub kind: &'a dyn Fn(String, &Zone) -> Result<CommandKind, Invalid>,
    /// Otherwise the namespace need not be read first, and the zone is UTC.
    pub needs_zone: bool,
    pub reason: Option<&'a str>,
    pub limits: Limits,
}

impl<'a> Wish<'a> {
    pub(crate) fn of(kind: &'a dyn Fn(String, &Zone) -> Result<CommandKind, Invalid>) -> Self {
        Self {
            kind,
            needs_zone: false,
            reason: None,
            limits: runs::usual_limits(),
        }
    }
}

/// What came of giving a command to some namespaces.
pub(crate) struct Given {
    pub holder: String,
    /// Of the namespaces that were named and are still managed.
    pub summaries: Vec<Summary>,
    /// Every namespace was found, and has the command in its record. What failed has been printed.
    pub is_applied: bool,
}

impl Given {
    /// A setting that needs a look is worth a word, but the namespace did what was asked. So did one that is held awake.
    pub(crate) fn went_well(&self) -> bool {
        let is_fine = |summary: &Summary| {
            summary.problem_of(Severity::Error).is_none()
                || (summary.state == State::Awake && !summary.holds.is_empty())
        };
        self.is_applied && self.summaries.iter().all(is_fine)
    }
}

/// Runs the commands and prints the result.
pub(crate) async fn give(session: &Session, target: &Target, wish: Wish<'_>) -> Result<Given, CommandError> {
    let selection = selection::parse(&target.namespaces)?;
    let mut reconciler = session.reconciler();
    let (clusters, found_every_cluster) = selection::clusters(session, &reconciler, &selection).await?;
    let found = match (selection.single(), clusters.as_slice()) {
        // This needs no list of namespaces, so a wake gets through even when that cannot be read.
        (Some(one), [cluster]) if !wish.needs_zone => {
            let namespace = Namespace {
                name: one.name.clone(),
                ..Namespace::default()
            };
            selection::Found {
                clusters: vec![(cluster.clone(), vec![namespace])],
                is_complete: true,
            }
        }
        _ => selection::find(&reconciler, &clusters, &selection).await?,
    };
    let holder = holder_name(&target.holder.clone().unwrap_or_else(runs::user));
    let now = session.clock.now();
    let mut work = Vec::new();
    for (cluster, namespaces) in &found.clusters {
        let mut commands = Vec::new();
        for namespace in namespaces {
            let zone = session.config.policy(&cluster.name, namespace).zone();
            let kind = (wish.kind)(namespace.name.clone(), &zone).map_err(CommandError::usage)?;
            commands.push(Command::new(kind, &holder, now).because(wish.reason));
        }
        work.push((cluster, Trigger::Commands(commands)));
    }
    if !target.yes && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        ask_first(&reconciler, &selection, &work).await?;
    }
    let is_for_several = found
        .clusters
        .iter()
        .map(|(_, namespaces)| namespaces.len())
        .sum::<usize>()
        > 1;
    if wish.limits.until_ready && is_for_several {
        reconciler.on_alarm = Some(runs::tell_alarms_at_once());
    }
    let mut reports = runs::run_each(&mut reconciler, &work, wish.limits).await;
    let mut summaries = Vec::new();
    for ((cluster, namespaces), report) in found.clusters.iter().zip(&mut reports) {
        if let [namespace] = namespaces.as_slice()
            && report.namespace_is_unknown
        {
            suggest(&reconciler, cluster, &namespace.name, report).await;
        }
        let is_named = |summary: &&Summary| namespaces.iter().any(|it| it.name == summary.name);
        summaries.extend(report.summaries().filter(is_named).cloned());
    }
    runs::show(session, &Trigger::Commands(vec![]), &reports);
    let is_complete = found.is_complete && (found_every_cluster || selection.single().is_some());
    Ok(Given {
        holder,
        summaries,
        is_applied: is_complete && reports.iter().all(|report| report.error.is_none()),
    })
}

/// Asks before it ends what someone else began. A script is not asked, and the history names whom it overruled.
async fn ask_first(
    reconciler: &Reconciler,
    selection: &Selection,
    work: &[(&Cluster, Trigger)],
) -> Result<(), CommandError> {
    let mut lines = Vec::new();
    for (cluster, trigger) in work {
        let Trigger::Commands(commands) = trigger else { continue };
        if commands.iter().all(Command::is_wake) {
            continue;
        }
        let found = reconciler
            .inspector()
            .selecting(selection)
            .status(cluster)
            .await
            .map_err(CommandError::failed)?;
        for summary in found.namespaces.iter().map(|status| &status.summary) {
            let own = commands.iter().filter(|it| it.kind.namespace() == Some(&summary.name));
            let ended = own.flat_map(|it| summary.ends_for_others(&it.kind, &it.by));
            lines.extend(ended.map(|what| format!("In {}, this ends {}.", summary.name, with_names(&what, summary))));
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    for line in lines {
        output::aside(&format!("{}\n", output::plain(line)));
    }
    output::aside("Go on? [y/N] ");
    match std::io::stdin().lines().next() {
        Some(Ok(answer)) if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) => Ok(()),
        _ => Err(CommandError::Failed("nothing was changed".into())),
    }
}

async fn suggest(reconciler: &Reconciler, cluster: &Cluster, name: &str, report: &mut RunReport) {
    let managed = reconciler.inspector().managed(cluster).await.unwrap_or_default();
    let hint = did_you_mean(name, managed.iter().map(String::as_str));
    report.error = report.error.take().map(|error| error + &hint);
}

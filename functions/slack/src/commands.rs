//! Turns a slash command or a button into a command for the reconciler.

use std::collections::{BTreeMap, BTreeSet};

use clusternap_core::commands::intake::{ClusterNames, CommandIntake, Place};
use clusternap_core::model::command::DEFAULT_HOLD;
use clusternap_core::model::{Command, CommandKind, Time, Trigger};
use clusternap_core::schedule::moment::end_of_hold;

use crate::failure::Failure;
use crate::slash::End;

/// Their requests must be stored within Slack's three seconds.
const MOST_NAMESPACES: usize = 100;

/// The Slack member who gave a command or pressed a button, and where the reply goes.
pub(crate) struct Caller {
    pub user: String,
    pub name: String,
    pub id: String,
    pub issued: Time,
    pub reply_to: Option<String>,
}

impl Caller {
    /// `clusters` are all that get a part of it.
    fn command(&self, kind: CommandKind, clusters: &[String]) -> Command {
        Command {
            id: self.id.clone(),
            clusters: if clusters.len() > 1 { clusters.into() } else { vec![] },
            reply_to: self.reply_to.clone(),
            ..Command::new(kind, &self.user, self.issued).by_slack_member(&self.name)
        }
    }

    pub(crate) async fn give_everywhere(&self, intake: &CommandIntake, kind: CommandKind) -> Result<(), Failure> {
        intake.authorize(&self.user, None, &kind).await?;
        let ClusterNames { names, is_complete } = intake.cluster_names().await;
        let tasks = names
            .iter()
            .map(|cluster| (cluster.as_str(), Trigger::Command(self.command(kind.clone(), &names))));
        let mut failures = submit(intake, tasks.collect()).await;
        if !is_complete {
            failures.push("the clusters that are found by tag, which cannot be listed just now; give it again".into());
        }
        passed_on(failures)
    }

    pub(crate) async fn authorize(
        &self,
        intake: &CommandIntake,
        requested: &[(&Place, CommandKind)],
    ) -> Result<(), Failure> {
        if requested.len() > MOST_NAMESPACES {
            return Err(Failure::TooMany(requested.len(), MOST_NAMESPACES));
        }
        intake.check_breadth(requested)?;
        // One after another, so that Slack is asked for a user group only once.
        for (place, kind) in requested {
            let allowed = intake.authorize(&self.user, Some(place), kind).await;
            allowed.map_err(|cause| {
                if requested.len() > 1 {
                    Failure::DeniedFor(place.to_string(), cause)
                } else {
                    cause.into()
                }
            })?;
        }
        Ok(())
    }

    /// If the caller may not give one of the orders, none is given.
    pub(crate) async fn give(
        &self,
        intake: &CommandIntake,
        requested: Vec<(&Place, CommandKind)>,
        reason: Option<&str>,
    ) -> Result<(), Failure> {
        self.authorize(intake, &requested).await?;
        let clusters = Vec::from_iter(BTreeSet::from_iter(
            requested.iter().map(|(place, _)| place.cluster.clone()),
        ));
        let mut by_cluster: BTreeMap<&str, Vec<Command>> = BTreeMap::new();
        for (position, (place, kind)) in requested.into_iter().enumerate() {
            let command = self
                .command(kind, &clusters)
                .because(reason)
                .in_batch(&self.id, position);
            by_cluster.entry(&place.cluster).or_default().push(command);
        }
        let trigger = |(cluster, commands): (_, Vec<Command>)| match commands.as_slice() {
            [one] => (cluster, Trigger::Command(one.clone())),
            _ => (cluster, Trigger::Commands(commands)),
        };
        let tasks = by_cluster.into_iter().map(trigger).collect();
        passed_on(submit(intake, tasks).await)
    }

    /// Returns when the first of the holds ends. With no length, each is for the default or as long as is allowed.
    pub(crate) async fn wake(
        &self,
        intake: &CommandIntake,
        places: &[Place],
        end: &End,
        reason: Option<&str>,
    ) -> Result<Time, Failure> {
        let mut requested = Vec::new();
        let mut first_end = Time::MAX_UTC;
        for place in places {
            let until = match (end, &place.summary) {
                (End::After(length), _) => self.issued + length.unwrap_or(DEFAULT_HOLD.min(intake.max_wake(place))),
                (End::At(text), Some(summary)) => end_of_hold(
                    text,
                    &intake.config.policy(&place.cluster, &summary.metadata).zone(),
                    self.issued,
                )?,
                (End::At(_), None) => {
                    return Err(Failure::NoZone);
                }
            };
            first_end = first_end.min(until);
            requested.push((
                place,
                CommandKind::Wake {
                    namespace: place.namespace.clone(),
                    until,
                },
            ));
        }
        self.give(intake, requested, reason).await.map(|()| first_end)
    }
}

/// Returns the failures, each with its cluster.
async fn submit(intake: &CommandIntake, tasks: Vec<(&str, Trigger)>) -> Vec<String> {
    let mut sending = Vec::new();
    for (cluster, trigger) in tasks {
        sending.push(async move {
            Some(format!(
                "{cluster}: {}",
                intake.submit_trigger(cluster, trigger).await.err()?
            ))
        });
    }
    futures::future::join_all(sending).await.into_iter().flatten().collect()
}

fn passed_on(failures: Vec<String>) -> Result<(), Failure> {
    if failures.is_empty() {
        Ok(())
    } else {
        Err(Failure::NotPassedOn(failures))
    }
}

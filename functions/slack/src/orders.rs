//! Turns a slash command or a button into a command for the reconciler.

use chrono::TimeDelta;
use clusternap_core::intake::{ClusterNames, CommandIntake, Place};
use clusternap_core::model::command::DEFAULT_HOLD;
use clusternap_core::model::{Command, Notice, Order, Time};

pub struct Caller {
    pub user: String,
    pub id: String,
    pub issued: Time,
    pub reply_to: Option<String>,
}

impl Caller {
    /// `place` is `None` for an order to every cluster.
    pub async fn give(&self, intake: &CommandIntake, place: Option<&Place>, order: Order) -> Result<(), String> {
        intake.authorize(&self.user, place, &order).await?;
        let command = Command {
            id: self.id.clone(),
            reply_to: self.reply_to.clone(),
            ..Command::new(order, &self.user, self.issued)
        };
        let ClusterNames {
            names: clusters,
            is_complete,
        } = match place {
            Some(place) => ClusterNames {
                names: vec![place.cluster.clone()],
                is_complete: true,
            },
            None => intake.cluster_names().await,
        };
        let results =
            futures::future::join_all(clusters.iter().map(|cluster| intake.submit(cluster, command.clone()))).await;
        let mut failures: Vec<String> = clusters
            .iter()
            .zip(results)
            .filter_map(|(cluster, result)| Some(format!("{cluster}: {}", result.err()?)))
            .collect();
        if !is_complete {
            failures.push("the clusters that are found by tag, which cannot be listed just now; give it again".into());
        }
        if failures.is_empty() {
            Ok(())
        } else {
            Err(format!("it could not be passed on to {}", failures.join("; ")))
        }
    }

    /// With no `length`, for the default or as long as is allowed.
    pub async fn wake(&self, intake: &CommandIntake, place: &Place, length: Option<TimeDelta>) -> Result<Time, String> {
        let until = self.issued + length.unwrap_or(DEFAULT_HOLD.min(intake.max_wake(place)));
        self.give(
            intake,
            Some(place),
            Order::Wake {
                namespace: place.namespace.clone(),
                until,
            },
        )
        .await
        .map(|()| until)
    }
}

/// `dev/shop 3600 1798200000`: a namespace, the seconds to stay awake, and from when if not from the press.
pub fn button_value(notice: &Notice, length: TimeDelta, from: Option<Time>) -> String {
    let namespace = notice.namespace.as_deref().unwrap_or_default();
    format!(
        "{}/{namespace} {} {}",
        notice.cluster,
        length.num_seconds(),
        from.map_or(0, |from| from.timestamp())
    )
}

pub async fn press(intake: &CommandIntake, caller: &Caller, value: &str) -> Result<(), String> {
    let read = || {
        let mut words = value.split(' ');
        Some((
            words.next()?,
            TimeDelta::seconds(words.next()?.parse::<u32>().ok()?.into()),
            Time::from_timestamp(words.next()?.parse::<u32>().ok()?.into(), 0)?,
        ))
    };
    let (name, length, from) = read().ok_or("this button is not one of ClusterNap's")?;
    let place = intake.find_namespace(name).await?;
    let length = length + (from - caller.issued).max(TimeDelta::zero());
    caller
        .wake(intake, &place, Some(length.min(intake.max_wake(&place))))
        .await
        .map(drop)
}

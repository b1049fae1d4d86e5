//! Nodes as rows: their counts by day, their levels over time, and those that stayed up at night.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use serde::{Deserialize, Serialize};

use super::rows::Ledger;
use super::store::LedgerError;
use crate::model::Time;
use crate::model::node::NodeWatch;
use crate::model::status::Heartbeat;
use crate::model::time::sortable;
use crate::savings::nodes::NodeReport;
use crate::savings::proof::{LOOK_BACK, Step};
use crate::savings::requested::LONGEST_GAP;
use crate::savings::{Nodes, day_range};

const COUNTS: &str = "nodes";
const LEVELS: &str = "levels";
const STILL_UP: &str = "still-up";
const MOST_NODES_KEPT: usize = 200;
const NODE_REPORT_LIFE: TimeDelta = TimeDelta::days(400);

/// The fewest and the most nodes of one cluster on one day.
#[derive(Serialize, Deserialize)]
struct Counts {
    cluster: String,
    day: NaiveDate,
    value: Nodes,
}

/// A level until `end`, cut at UTC midnights.
fn steps(cluster: &str, watch: &NodeWatch, end: Time) -> Vec<Step> {
    let end = end.min(watch.since + LONGEST_GAP);
    let days = watch.since.date_naive().iter_days().map(day_range);
    let step = |day: Range<Time>| Step {
        cluster: cluster.into(),
        from: watch.since.max(day.start),
        to: end.min(day.end),
        level: watch.level.clone(),
    };
    days.take_while(|day| day.start < end)
        .map(step)
        .filter(|step| step.from < step.to)
        .collect()
}

impl Ledger {
    pub(crate) async fn put_nodes(&self, cluster: &str, day: NaiveDate, count: u64) -> Result<(), LedgerError> {
        let key = format!("{day}/{cluster}");
        let now = Nodes { min: count, max: count };
        let value = self
            .one::<Counts>(COUNTS, &key)
            .await?
            .map_or(now, |known| known.value.widen(now));
        self.write(
            COUNTS,
            key,
            &Counts {
                cluster: cluster.into(),
                day,
                value,
            },
            None,
        )
        .await
    }

    pub(super) async fn node_counts(&self, range: &Range<Time>) -> Result<BTreeMap<String, Nodes>, LedgerError> {
        let mut nodes: BTreeMap<String, Nodes> = BTreeMap::new();
        for count in self.within::<Counts>(COUNTS, range).await? {
            nodes
                .entry(count.cluster)
                .and_modify(|known| *known = known.widen(count.value))
                .or_insert(count.value);
        }
        Ok(nodes)
    }

    /// Stores a level that has ended. The one that holds now is in the heartbeat.
    pub(crate) async fn put_level(&self, cluster: &str, watch: &NodeWatch, end: Time) -> Result<(), LedgerError> {
        for step in steps(cluster, watch, end) {
            let key = format!("{}/{cluster}/{}", step.from.date_naive(), sortable(step.from));
            self.write(LEVELS, key, &step, None).await?;
        }
        Ok(())
    }

    /// By cluster and oldest first, with the days before `range` that its working-hours level needs.
    pub(super) async fn levels(
        &self,
        heartbeats: &[Heartbeat],
        range: &Range<Time>,
    ) -> Result<BTreeMap<String, Vec<Step>>, LedgerError> {
        let mut levels: BTreeMap<String, Vec<Step>> =
            heartbeats.iter().map(|it| (it.cluster.clone(), vec![])).collect();
        let mut all: Vec<Step> = self.within(LEVELS, &(range.start - LOOK_BACK..range.end)).await?;
        for heartbeat in heartbeats {
            if let (Some(watch), Some(seen)) = (&heartbeat.node_watch, heartbeat.seen) {
                all.extend(steps(&heartbeat.cluster, watch, seen.min(range.end)));
            }
        }
        for step in all {
            if let Some(own) = levels.get_mut(&step.cluster) {
                own.push(step);
            }
        }
        Ok(levels)
    }

    /// A day keeps the report from its deepest sleep, and not one from a preview that dozed off at noon.
    pub(crate) async fn put_node_report(&self, mut node_report: NodeReport) -> Result<(), LedgerError> {
        let key = format!("{}/{}", node_report.at.date_naive(), node_report.cluster);
        if self
            .one::<NodeReport>(STILL_UP, &key)
            .await?
            .is_some_and(|kept| kept.depth() > node_report.depth())
        {
            return Ok(());
        }
        node_report.nodes.truncate(MOST_NODES_KEPT);
        self.write(STILL_UP, key, &node_report, Some(node_report.at + NODE_REPORT_LIFE))
            .await
    }

    /// For each cluster, that of its last night, if it had one within four days of `range`'s end or of `latest`.
    pub(super) async fn node_reports(&self, range: &Range<Time>, latest: Time) -> Result<Vec<NodeReport>, LedgerError> {
        let end = range.end.min(latest + TimeDelta::milliseconds(1));
        let recent: Vec<NodeReport> = self
            .within(STILL_UP, &(range.start.max(end - TimeDelta::days(4))..end))
            .await?;
        let mut by_cluster: BTreeMap<String, Vec<NodeReport>> = BTreeMap::new();
        for node_report in recent.into_iter().filter(|node_report| range.contains(&node_report.at)) {
            by_cluster
                .entry(node_report.cluster.clone())
                .or_default()
                .push(node_report);
        }
        Ok(by_cluster.into_values().filter_map(NodeReport::of_last_night).collect())
    }
}

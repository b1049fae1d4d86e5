//! Reads the savings back, for a report or for the overview.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use chrono::{NaiveDate, TimeDelta};
use futures::{StreamExt, TryStreamExt, stream};

use super::rows::{Ledger, StatusRow};
use super::savings::{DAYS, DayTotal, SUMS};
use super::store::LedgerError;
use crate::config::Pricing;
use crate::model::Time;
use crate::model::node::rate::Rate;
use crate::model::status::Heartbeat;
use crate::savings::nodes::pricing;
use crate::savings::proof::Step;
use crate::savings::shares::{self, Shares};
use crate::savings::{Grouping, Intervals, Money, Rated, Report, ReportBuilder, Totals, day_range};

const READS_AT_ONCE: usize = 4;

/// All that the dashboard's first page needs, in a number of reads that does not grow with the namespaces.
pub struct Overview {
    pub heartbeats: Vec<Heartbeat>,
    pub statuses: Vec<StatusRow>,
    pub days: BTreeMap<NaiveDate, Totals>,
    parts: Vec<Part>,
    levels: BTreeMap<String, Vec<Step>>,
}

/// What one cluster's namespaces with one rate came to in one day.
struct Part {
    cluster: String,
    day: NaiveDate,
    rate: Option<Rate>,
    totals: Totals,
}

impl Overview {
    pub fn money_by_day(&self, pricing: &Pricing) -> BTreeMap<NaiveDate, Money> {
        let mut days: BTreeMap<NaiveDate, Money> = BTreeMap::new();
        for part in &self.parts {
            let prices = pricing.of(&part.cluster).prices_at(part.rate.as_ref());
            days.entry(part.day).or_default().merge(&part.totals.priced(&prices));
        }
        days
    }

    /// By cluster, for whole days among those that were read.
    pub fn report(&self, range: Range<Time>, pricing: &Pricing) -> Report {
        let mut builder = ReportBuilder::new(range.clone(), &Grouping::Cluster, pricing);
        for part in self
            .parts
            .iter()
            .filter(|part| range.contains(&day_range(part.day).start))
        {
            let share = shares::Share {
                totals: part.totals.clone(),
                ..Default::default()
            };
            builder.add(Shares {
                cluster: part.cluster.clone(),
                day: part.day,
                rate: part.rate.clone(),
                each: vec![share],
            });
        }
        builder.add_levels(&self.levels);
        builder.finish()
    }
}

/// What is still accruing, counted only up to the last time its cluster was seen.
fn open_intervals<'a>(statuses: &'a [StatusRow], heartbeats: &'a [Heartbeat]) -> impl Iterator<Item = Rated> + 'a {
    let seen: HashMap<&String, Time> = heartbeats
        .iter()
        .filter_map(|it| Some((&it.cluster, it.seen?)))
        .collect();
    let open = statuses
        .iter()
        .filter(|row| !row.summary.meters.is_empty() || !row.summary.no_requests.is_empty());
    open.map(move |StatusRow { summary, as_of, .. }| {
        let until = seen.get(&summary.cluster).map_or(*as_of, |seen| *seen.max(as_of));
        let intervals = Intervals {
            cluster: summary.cluster.clone(),
            namespace: summary.name.clone(),
            labels: summary.metadata.labels.clone(),
            spans: summary.meters.iter().map(|meter| meter.until(until)).collect(),
            no_requests: summary.no_requests.clone(),
        };
        Rated {
            intervals,
            rate: summary.rate.clone(),
        }
    })
}

/// Where a report finds its figures.
#[derive(Default)]
struct Sources {
    /// By day, the clusters whose sums stand for it.
    sums: BTreeMap<NaiveDate, BTreeSet<String>>,
    /// For the rest, a cluster and a stretch of its intervals.
    intervals: Vec<(String, Range<Time>)>,
}

impl Sources {
    fn choose(heartbeats: &[Heartbeat], totals: &[DayTotal], range: &Range<Time>) -> Self {
        let has_sums: HashMap<(&String, NaiveDate), bool> = totals
            .iter()
            .map(|it| ((&it.cluster, it.day), it.by_rate.is_some()))
            .collect();
        let mut sources = Self::default();
        for Heartbeat { cluster, seen, .. } in heartbeats {
            // Overlapping runs can leave the sums of the last two days one step behind, until the hourly upkeep.
            let settled = day_range((seen.unwrap_or(range.end) - TimeDelta::days(1)).date_naive()).start;
            let mut is_in_a_blank = false;
            for day in range
                .start
                .date_naive()
                .iter_days()
                .take_while(|day| day_range(*day).start < range.end)
            {
                let whole = day_range(day);
                let is_covered = range.start <= whole.start && whole.end <= range.end.min(settled);
                let known = has_sums.get(&(cluster, day));
                match (known, sources.intervals.last_mut()) {
                    (Some(true), _) if is_covered => drop(sources.sums.entry(day).or_default().insert(cluster.clone())),
                    // Days with no total have next to no intervals, so one read does for a run of them.
                    (None, Some((_, blank))) if is_in_a_blank => blank.end = whole.end,
                    _ => sources.intervals.push((cluster.clone(), whole)),
                }
                is_in_a_blank = known.is_none();
            }
        }
        sources
    }
}

impl Ledger {
    /// Reads all that the dashboard's overview shows, with the savings in `range`.
    pub async fn overview(&self, range: Range<Time>) -> Result<Overview, LedgerError> {
        let (mut heartbeats, statuses, closed) = futures::try_join!(
            self.all::<Heartbeat>("clusters"),
            self.statuses(None),
            self.within::<DayTotal>(DAYS, &range)
        )?;
        let levels = self.levels(&heartbeats, &range).await?;
        let mut parts = Vec::new();
        for DayTotal {
            cluster,
            day,
            value,
            by_rate,
        } in closed
        {
            for (rate, totals) in by_rate.unwrap_or(vec![(None, value)]) {
                parts.push(Part {
                    cluster: cluster.clone(),
                    day,
                    rate,
                    totals,
                });
            }
        }
        for open in open_intervals(&statuses, &heartbeats) {
            for Shares {
                cluster,
                day,
                rate,
                each,
            } in shares::split(&open, range.start.date_naive(), &range)
            {
                let counted = each.into_iter().filter(|share| share.totals != Totals::default());
                parts.extend(counted.map(|share| Part {
                    cluster: cluster.clone(),
                    day,
                    rate: rate.clone(),
                    totals: share.totals,
                }));
            }
        }
        let mut days: BTreeMap<NaiveDate, Totals> = BTreeMap::new();
        parts
            .iter()
            .for_each(|part| days.entry(part.day).or_default().merge(&part.totals));
        heartbeats.retain(|heartbeat| !heartbeat.removed);
        Ok(Overview {
            heartbeats,
            statuses,
            days,
            parts,
            levels,
        })
    }

    /// Every cluster that has savings here, those that have left too.
    pub async fn cluster_names(&self) -> Result<Vec<String>, LedgerError> {
        Ok(self
            .all::<Heartbeat>("clusters")
            .await?
            .into_iter()
            .map(|it| it.cluster)
            .collect())
    }

    /// Of one cluster, or of all.
    pub async fn report(
        &self,
        cluster: Option<&str>,
        range: Range<Time>,
        by: &Grouping,
        pricing: &Pricing,
    ) -> Result<Report, LedgerError> {
        let (mut heartbeats, statuses, totals, mut nodes) = futures::try_join!(
            self.all::<Heartbeat>("clusters"),
            self.statuses(cluster),
            self.within::<DayTotal>(DAYS, &range),
            self.node_counts(&range)
        )?;
        let is_wanted = |name: &str| cluster.is_none_or(|cluster| cluster == name);
        heartbeats.retain(|heartbeat| is_wanted(&heartbeat.cluster));
        let latest = heartbeats
            .iter()
            .filter_map(|heartbeat| heartbeat.seen)
            .max()
            .unwrap_or(range.end);

        let mut builder = ReportBuilder::new(range.clone(), by, pricing);
        for mut open in open_intervals(&statuses, &heartbeats) {
            if !range.contains(&latest) {
                open.intervals.no_requests.clear();
            }
            builder.add_intervals(&open);
        }
        drop(statuses);
        let sources = Sources::choose(&heartbeats, &totals, &range);
        let ((), levels, mut still_up) = futures::try_join!(
            self.add_closed(&mut builder, sources),
            self.levels(&heartbeats, &range),
            self.node_reports(&range, latest + TimeDelta::minutes(5))
        )?;

        builder.add_levels(&levels);
        self.add_requested(&mut builder, &heartbeats).await?;

        nodes.retain(|name, _| is_wanted(name));
        still_up.retain(|node_report| is_wanted(&node_report.cluster));
        for node_report in &mut still_up {
            node_report.reprice(pricing.of(&node_report.cluster));
        }
        let mut report = Report {
            nodes,
            still_up,
            ..builder.finish()
        };
        let failure = |it: &Heartbeat| pricing::failure(&it.cluster, &it.node_watch.as_ref()?.quotes);
        report
            .warnings
            .extend(heartbeats.iter().filter(|it| !it.removed).filter_map(failure));
        Ok(report)
    }

    async fn add_requested(
        &self,
        builder: &mut ReportBuilder<'_>,
        heartbeats: &[Heartbeat],
    ) -> Result<(), LedgerError> {
        let seen: HashMap<&String, Time> = heartbeats
            .iter()
            .filter_map(|it| Some((&it.cluster, it.seen?)))
            .collect();
        let reads: Vec<_> = builder
            .days_to_apportion()
            .into_iter()
            .map(|day| self.requested(day_range(day)))
            .collect();
        let mut days = stream::iter(reads).buffered(READS_AT_ONCE);
        while let Some(rows) = days.try_next().await? {
            for row in rows {
                if let Some(seen) = seen.get(&row.cluster) {
                    builder.add_requested(&row.cluster, &row.each, *seen);
                }
            }
        }
        Ok(())
    }

    async fn add_closed(&self, builder: &mut ReportBuilder<'_>, sources: Sources) -> Result<(), LedgerError> {
        let read_sums = async |(day, clusters): (NaiveDate, BTreeSet<String>)| {
            let rows: Vec<Vec<Shares>> = self.within(SUMS, &day_range(day)).await?;
            Ok::<_, LedgerError>(
                rows.into_iter()
                    .flatten()
                    .filter(move |sums| clusters.contains(&sums.cluster)),
            )
        };
        let reads: Vec<_> = sources.sums.into_iter().map(read_sums).collect();
        let mut days = stream::iter(reads).buffered(READS_AT_ONCE);
        while let Some(sums) = days.try_next().await? {
            sums.for_each(|sums| builder.add(sums));
        }

        let reads: Vec<_> = sources
            .intervals
            .iter()
            .map(|(cluster, stretch)| self.intervals(cluster, stretch))
            .collect();
        let mut stretches = stream::iter(reads).buffered(READS_AT_ONCE);
        while let Some(intervals) = stretches.try_next().await? {
            intervals.iter().for_each(|each| builder.add_intervals(each));
        }
        Ok(())
    }
}

//! Runs the past week's ticks, stepping the clock from one scheduled change to the next.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;
use clusternap_core::config::Config;
use clusternap_core::ledger::{Ledger, Sqlite};
use clusternap_core::model::time::in_utc;
use clusternap_core::model::{Clock, EventKind, Time, Trigger};
use clusternap_core::reconciler::{Limits, Reconciler};
use clusternap_tests::aws::no_aws;
use clusternap_tests::control_plane::ControlPlane;

use crate::nodes;
use crate::scene::{self, NAMESPACES, REVERTED};

pub async fn replay(plane: &ControlPlane, config: &Path) -> Result<()> {
    let ledger = Ledger::new(Sqlite::open(&config.with_file_name("clusternap.db"))?);
    let clock = Clock::default();
    let mut reconciler = Reconciler::new(Arc::new(Config::load(config, "local")), no_aws(), clock.clone());
    reconciler.ledger = Some(ledger.clone());
    let config = reconciler.config.clone();
    let today = clock.now();
    let start = today - TimeDelta::weeks(1);
    let cluster = config.clusters.first().context("the demo's configuration is broken")?;
    let everything = config
        .timetable(config.schedules.keys().map(String::as_str))
        .map_err(anyhow::Error::msg)?;
    let each = everything
        .schedules
        .iter()
        .map(|schedule| clusternap_core::schedule::Timetable {
            name: String::new(),
            schedules: vec![schedule.clone()],
        });
    let changes: BTreeSet<Time> = each
        .flat_map(|timetable| timetable.transitions(start..today))
        .map(|change| change.at)
        .chain([start])
        .collect();
    let tick = async || {
        for (name, _) in NAMESPACES {
            plane.settle(name).await?;
        }
        nodes::fit(&plane.admin).await?;
        let limits = Limits {
            until_ready: true,
            ..Limits::within(Duration::from_secs(120), Duration::from_secs(30))
        };
        match reconciler.run(cluster, &Trigger::Tick, limits).await.error {
            Some(error) => bail!("a tick failed: {error}"),
            None => Ok(()),
        }
    };
    println!("Running the past week. This is {REVERTED}:\n");
    let mut told = 0;
    for at in changes {
        clock.jump_to(at);
        tick().await?;
        let step =
            |minutes: i64| clock.jump_to((clock.now() + TimeDelta::minutes(minutes)).min(today.max(clock.now())));
        step(10);
        scene::revert(&plane.admin).await?;
        tick().await?;
        // The nodes that stay up are counted half an hour into a sleep.
        step(21);
        tick().await?;
        let history = ledger.history("dev", REVERTED, start).await?;
        for event in history
            .iter()
            .skip(told)
            .filter(|event| !matches!(event.what, EventKind::Metered { .. } | EventKind::Ready))
        {
            println!("  {:22}{}", in_utc(event.at), event.what);
        }
        told = history.len();
    }
    clock.jump_to(Clock::default().now());
    tick().await
}

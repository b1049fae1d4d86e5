//! `make conformance`: the tables and the stories, on the real Argo CD, Flux, KEDA, Argo Rollouts and Karpenter.
//!
//! With an argument, it runs only the set-ups whose names have that in them. `story` runs only the story of the
//! deployers, and `nodes` only what needs Karpenter.
#![allow(unreachable_pub)]

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clusternap_tests::conformance::controllers::Controllers;
use clusternap_tests::conformance::story::run_story;
use clusternap_tests::conformance::{Stage, nodes, run_table};
use clusternap_tests::control_plane::ControlPlane;
use clusternap_tests::process::repository;

const SEE_LOGS: &str = "the controllers' logs are in target/conformance";

#[tokio::main]
async fn main() -> ExitCode {
    match run(&std::env::args().nth(1).unwrap_or_default()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Some of the controllers listen on every interface, and have no flag to say otherwise.
fn require_loopback_only() -> Result<()> {
    let routes = std::fs::read_to_string("/proc/self/net/route").context("cannot read the network's routes")?;
    ensure!(
        routes.lines().count() <= 1,
        "this must run with only a loopback network; use `make conformance`"
    );
    Ok(())
}

async fn run(only: &str) -> Result<()> {
    let controllers = Controllers::find()?;
    require_loopback_only()?;
    let logs = repository().join("target/conformance");
    std::fs::remove_dir_all(&logs).ok();
    std::fs::create_dir_all(&logs)?;
    if only != "nodes" {
        try_deployers(&controllers, &logs, only).await?;
    }
    if ["", "nodes"].contains(&only) {
        try_nodes(&controllers, &logs).await.context(SEE_LOGS)?;
    }
    Ok(())
}

/// It has a control plane of its own, because its pods run on nodes.
async fn try_nodes(controllers: &Controllers, logs: &Path) -> Result<()> {
    let plane = ControlPlane::for_nodes().await?;
    controllers.install_crds(&plane).await?;
    let _daemons = controllers.start_for_nodes(&plane, logs)?;
    let site = nodes::Site::new(&plane).await?;
    println!("{}", nodes::prove_the_bill(&site).await?);
    let count = nodes::run_table(&site).await?;
    println!("Karpenter did what `clusternap nodes` says in all {count} set-ups.");
    Ok(())
}

async fn try_deployers(controllers: &Controllers, logs: &Path, only: &str) -> Result<()> {
    let plane = ControlPlane::with_controllers().await?;
    controllers.install_crds(&plane).await?;
    let stage = Stage::new(&plane).await?;
    let _daemons = controllers.start(&plane, logs).await?;
    if ["", "story"].contains(&only) {
        run_story(&stage)
            .await
            .with_context(|| format!("the story failed; {SEE_LOGS}"))?;
        println!("The story passed for Argo CD and for Flux.");
    }
    if only != "story" {
        let (count, mismatches) = run_table(&stage, only).await?;
        ensure!(count > 0, "no set-up has `{only}` in its name");
        ensure!(
            mismatches.is_empty(),
            "{} of {count} set-ups differ from the table; {SEE_LOGS}\n\n{}",
            mismatches.len(),
            mismatches.join("\n\n")
        );
        println!("All {count} set-ups did what the table says.");
    }
    Ok(())
}

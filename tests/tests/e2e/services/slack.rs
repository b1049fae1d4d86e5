//! Warnings, buttons and `/nap`, against a Slack that enforces its rules.

use std::sync::Arc;
use std::time::Duration;

use clusternap_core::aws::secrets::Secret;
use clusternap_core::commands::intake::CommandIntake;
use clusternap_core::model::event::Revert;
use clusternap_core::model::{Blame, Cause, Notice, Ref, Topic};
use clusternap_tests::serve::{Endpoints, SIGNING_SECRET};
use clusternap_tests::slack::{BOT_TOKEN, OPERATOR, TEAM};

use crate::lab::*;

async fn furnish(lab: &Lab) -> Result<()> {
    lab.install(&["Kustomization"]).await?;
    lab.kube
        .apply_as("kustomize-controller", &flux_deployment(&lab.ns, "api", 2))
        .await?;
    lab.add([
        deployment(&lab.ns, "web", 3),
        object("Kustomization", &lab.ns, "apps", json!({})),
    ])
    .await
}

async fn revert_warn_and_wake(lab: &Lab, endpoints: &Endpoints, tick: impl AsyncFn() -> Result<()>) -> Result<()> {
    assert_eq!(lab.replicas("Deployment/api").await, 0);
    lab.kube
        .apply_as("kustomize-controller", &flux_deployment(&lab.ns, "api", 2))
        .await?;
    answer(endpoints.flux_applied(&lab.ns, "api")).await?;
    let warning = lab.slack.message("scaled back up").await?;
    for part in [
        "Deployment/api",
        "Flux drift correction of Kustomization",
        "Left running until",
        "USD of savings is lost",
        "*Fix:*",
        "Wake for",
    ] {
        assert!(warning.to_string().contains(part), "{part}: {warning}");
    }
    for _ in 0..2 {
        answer(endpoints.flux_applied(&lab.ns, "api")).await?;
        tick().await?;
    }
    let url = lab.slack.response_url();
    assert_eq!(answer(endpoints.press("U1", TEAM, &warning, &url)).await?.0, 200);
    assert!(lab.slack.reply(&url).await?.contains("is ready"));
    assert_eq!((lab.web(&lab.ns).await, lab.slack.saying("").len()), (3, 1));
    Ok(())
}

#[test]
fn a_revert_gives_one_warning_whose_button_wakes_through_the_functions() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let stack = lab.stack(&format!("{EKS}{SLACK}")).await?;
        stack.tick().await?;
        revert_warn_and_wake(lab, &stack.endpoints, async || stack.tick().await).await?;
        stack.idle().await
    });
}

#[test]
fn a_revert_gives_one_warning_whose_button_wakes_under_serve() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let serve = lab.serve(SLACK, "500ms").await?;
        let ledger = Ledger::new(Sqlite::open(&lab.ledger_path())?);
        let next_tick = async || {
            let now = Clock::default().now();
            eventually("a tick", async || {
                ledger.heartbeat("dev").await.ok()??.seen.filter(|seen| *seen > now)
            })
            .await
            .map(drop)
        };
        revert_warn_and_wake(lab, &serve.endpoints, next_tick).await?;
        let log = serve.log.clone();
        assert!(serve.stop().await?);
        let log = std::fs::read_to_string(log)?;
        assert!(log.contains("stopping") && !log.contains(BOT_TOKEN) && !log.contains("/respond/"));
        Ok(())
    });
}

#[test]
fn forged_replayed_and_unauthorised_requests_change_nothing() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let locked = lab.neighbour("locked", Some("never")).await?;
        let stack = lab
            .stack(&format!(
                "{EKS}{SLACK}namespaces: [{{match: {{names: ['*-locked']}}, access: {{wake: [U2]}}}}]"
            ))
            .await?;
        stack.tick().await?;
        let endpoints = &stack.endpoints;
        let wake = format!("wake {}", lab.ns);
        let url = lab.slack.response_url();
        let form = |team: &'static str| [("team_id", team), ("user_id", "U1"), ("text", wake.as_str())];
        let button = |name: &str| json!({"blocks": [{"type": "actions", "elements": [{"value": format!("dev/{name} 3600 0")}]}]});
        for (request, status, cause) in [
            (endpoints.signed("commands", "forged", 0, &form(TEAM)), 401, "signature"),
            (
                endpoints.signed("commands", SIGNING_SECRET, 400, &form(TEAM)),
                401,
                "five minutes",
            ),
            (
                endpoints.signed("commands", SIGNING_SECRET, 0, &form("T0OTHER")),
                403,
                "workspace",
            ),
            (
                endpoints.press("U1", "T0OTHER", &button(&lab.ns), &url),
                403,
                "workspace",
            ),
            (endpoints.slash("U1", &wake, &lab.proxy.server.url), 400, "response_url"),
            (endpoints.slash("U1", &format!("{wake} 73h"), &url), 200, "at most 3d"),
            (
                endpoints.slash("U1", &format!("wake {locked}"), &url),
                200,
                "access.wake",
            ),
            (
                endpoints.slash("U1", &format!("sleep {}", lab.ns), &url),
                200,
                "access.sleep",
            ),
            (endpoints.slash("U1", "pause", &url), 200, "access.sleep"),
            (endpoints.press("U1", TEAM, &button(&locked), &url), 200, ""),
        ] {
            let (found, body) = answer(request).await?;
            assert!(found == status && body.contains(cause), "{cause}: {found} {body}");
        }
        assert!(lab.slack.reply(&url).await?.contains("access.wake"));
        assert_eq!(lock(&stack.function("Reconciler").invocations).len(), 1);

        let original = endpoints.slash(OPERATOR, &wake, &lab.slack.response_url());
        let replay = original.try_clone().unwrap();
        for (request, status, replicas) in [
            (original, 200, 2),
            (endpoints.slash(OPERATOR, &format!("sleep {}", lab.ns), &url), 200, 0),
            (replay, 409, 0),
        ] {
            assert_eq!(answer(request).await?.0, status);
            stack.idle().await?;
            assert_eq!(lab.web(&lab.ns).await, replicas);
        }
        Ok(())
    });
}

#[test]
fn every_slash_command_answers() {
    with_lab(async |lab| {
        furnish(lab).await?;
        lab.tool("kubectl run bare --image example.invalid/app:1").await?;
        let serve = lab.serve(SLACK, "1h").await?;
        let ns = &lab.ns;
        for (text, at_once, outcome) in [
            ("", "/nap wake NS", ""),
            ("status", "1 of 1 namespace asleep", ""),
            ("status dev/NS", "Pod/bare` still runs", ""),
            ("why NS", "will not stay asleep", ""),
            ("savings", "an estimated", ""),
            ("wake NSx", "did you mean dev/NS", ""),
            ("Wake NS 1h", "Waking", "is ready"),
            ("resume NS", "Returning", "is asleep"),
            ("pause", "Pausing", "dev is paused"),
            ("sleep NS", "Putting", "That failed. NS: ClusterNap is paused"),
            ("unpause", "Unpausing", "follows its schedules"),
        ] {
            let url = lab.slack.response_url();
            let (status, body) = answer(serve.endpoints.slash(OPERATOR, &text.replace("NS", ns), &url)).await?;
            assert!(
                status == 200 && body.replace(ns, "NS").contains(at_once),
                "{text}: {body}"
            );
            assert!(
                outcome.is_empty() || lab.slack.reply(&url).await?.replace(ns, "NS").contains(outcome),
                "{text}"
            );
        }
        Ok(())
    });
}

pub fn intake(lab: &Lab, product: &Product, ledger: &Ledger) -> CommandIntake {
    let slack = Arc::new(clusternap_core::outbox::slack::Slack::new(
        &lab.slack.api,
        Secret::fixed(BOT_TOKEN),
    ));
    CommandIntake {
        config: product.reconciler.config.clone(),
        ledger: ledger.clone(),
        dispatch: Arc::new(tokio::sync::mpsc::channel(1).0),
        slack,
        clock: product.reconciler.clock.clone(),
    }
}

pub async fn deliver(intake: &CommandIntake) {
    clusternap_slack::deliver(intake, &Default::default(), Default::default(), Duration::from_secs(60)).await;
}

#[test]
fn a_week_brings_heads_ups_a_count_of_nights_and_a_digest() {
    with_lab(async |lab| {
        furnish(lab).await?;
        lab.schedule(OFFICE).await?;
        lab.kube
            .annotate(
                &path("", &format!("Namespace/{}", lab.ns)),
                "clusternap/slack-channel",
                Some("#team"),
            )
            .await?;
        let (product, ledger) = lab.with_ledger(SLACK);
        let intake = intake(lab, &product, &ledger);
        let post = async || {
            product.tick().await;
            // The stand-in keeps its pace by the real clock.
            tokio::time::sleep(Duration::from_millis(1100)).await;
            deliver(&intake).await;
        };
        for (time, heads_ups) in [
            ("2027-01-08T19:44", 0),
            ("2027-01-08T19:45", 1),
            ("2027-01-08T19:50", 1),
        ] {
            product.at(time);
            post().await;
            assert_eq!(lab.slack.saying("Keep awake").len(), heads_ups);
        }
        for night in ["2027-01-08T20:00", "2027-01-09T20:00"] {
            product.at(night).tick().await;
            lab.kube
                .apply_as("kustomize-controller", &flux_deployment(&lab.ns, "api", 2))
                .await?;
            post().await;
            product.later(12 * 60).finish().await;
        }
        let repeat = lab.slack.message("2 nights").await?;
        // One core and 2 GiB for 12 hours, at the default prices.
        assert!(
            repeat["channel"] == "#team" && repeat.to_string().contains("had lost 0.48 USD so far"),
            "{repeat}"
        );
        for time in ["2027-01-11T09:00", "2027-01-11T11:00"] {
            product.at(time);
            post().await;
        }
        assert_eq!(
            lab.slack
                .saying("Last week")
                .iter()
                .map(|digest| digest.text("/channel"))
                .collect::<Vec<_>>(),
            ["#platform"]
        );
        Ok(())
    });
}

#[test]
fn the_keep_awake_button_puts_the_sleep_off_and_markup_stays_text() {
    with_lab(async |lab| {
        let now = Clock::default().now();
        let noisy = lab.neighbour("noisy", Some("<!channel> @here")).await?;
        lab.schedule(&format!(
            "{}-{} UTC",
            (now - TimeDelta::hours(1)).format("%H:%M"),
            (now + TimeDelta::minutes(10)).format("%H:%M")
        ))
        .await?;
        let serve = lab.serve(SLACK, "1h").await?;
        let url = lab.slack.response_url();
        answer(
            serve
                .endpoints
                .press("U1", TEAM, &lab.slack.message("Keep awake").await?, &url),
        )
        .await?;
        lab.slack.reply(&url).await?;
        let until: Time = lab.record().await["holds"]["U1"].text("/until").parse()?;
        assert!((68..=70).contains(&(until - now).num_minutes()), "{until}");
        let trouble = lab.slack.message(&noisy).await?;
        assert!(trouble.text("/text").contains("&lt;!channel&gt;") && trouble["blocks"][0]["text"]["verbatim"] == true);
        assert!(lab.slack.saying("<!channel").is_empty());
        Ok(())
    });
}

#[test]
fn delivery_is_paced_exclusive_and_within_the_limits() {
    with_lab(async |lab| {
        let (product, ledger) = lab.with_ledger(SLACK);
        let intake = intake(lab, &product, &ledger);
        let now = product.now();
        let blame = Blame {
            by: "x".into(),
            cause: Cause::Unknown,
            act: "<&>".repeat(300),
            evidence: "<".repeat(900),
            at: now,
        };
        let revert = |n: usize| Revert {
            id: Ref::new("Deployment", &format!("{n}{}", "x".repeat(250))),
            blame: blame.clone(),
            usage: Default::default(),
            fix: None,
        };
        let batch = |range: std::ops::Range<usize>| EventKind::ScaledBackUp {
            sleep: now,
            until: None,
            workloads: range.map(revert).collect(),
        };
        let trouble = |message: &str| EventKind::trouble(message);
        let notices = [
            ("#a", batch(0..150)),
            ("#a", batch(150..200)),
            ("#a", trouble("second")),
            ("#a", trouble("third")),
            ("#missing", trouble("misdirected")),
            ("#read-only", trouble("restricted")),
        ];
        for (n, (to, what)) in notices.into_iter().enumerate() {
            ledger
                .enqueue(&Notice {
                    id: n.to_string(),
                    at: now,
                    to: to.into(),
                    cluster: "dev".into(),
                    namespace: Some("shop".into()),
                    topic: Topic::Event(what),
                })
                .await?;
        }
        lab.slack.state().throttle = Some(2);
        // A sender may leave a resting channel to the next tick's.
        eventually("an empty outbox", async || {
            tokio::join!(deliver(&intake), deliver(&intake), deliver(&intake));
            ledger.outbox().await.ok().filter(Vec::is_empty)
        })
        .await?;
        assert_eq!(
            ["200 workloads", "second", "third", "misdirected", "restricted", ""]
                .map(|text| lab.slack.saying(text).len()),
            [1, 1, 1, 1, 1, 5]
        );
        assert_eq!(lab.slack.saying("misdirected")[0].text("/channel"), "#platform");
        Ok(())
    });
}

//! Promise 1: nothing stays off without someone being told.

use clusternap_core::config::Pricing;
use clusternap_core::savings::Grouping;

use crate::lab::*;

const STACK: &str = "installation: acme\nslack: {channel: '#platform'}\n";

#[test]
fn an_endless_sleep_ends_with_its_annotation_whoever_began_it() {
    for (key, value) in [
        ("clusternap/schedule", Some("always")),
        ("clusternap/exclude", Some("true")),
        ("clusternap/schedule", None),
    ] {
        with_lab(async |lab| {
            lab.add([deployment(&lab.ns, "web", 2)]).await?;
            lab.ok("run").await;
            let stack = lab.product(STACK);
            assert_eq!(stack.tick().await.turned_on, 0);
            lab.kube.annotate(&lab.namespace_path(), key, value).await?;
            assert_eq!(stack.tick().await.turned_on, 1, "{key} {value:?}");
            Ok(())
        });
    }
}

#[test]
fn two_installations_whose_files_disagree_do_not_fight() {
    with_lab(async |lab| {
        lab.kube.apply(&namespace(&lab.ns, None)).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let rule = |schedule: &str| format!("namespaces: [{{match: {{names: ['t*']}}, schedule: {schedule}}}]\n");
        let never = lab.product(&rule("never"));
        let always = lab.product(&format!("{STACK}{}", rule("always")));
        assert_eq!((never.tick().await.turned_off, always.finish().await.turned_on), (1, 1));
        let summary = never.summary(&never.tick().await);
        assert!(
            summary.state == State::Awake && summary.reason.to_string().contains("acme"),
            "{summary:?}"
        );
        assert_eq!(never.run(&never.sleep_request(), 0).await.turned_off, 1);
        Ok(())
    });
}

#[test]
fn a_stack_reports_on_a_sleep_that_a_laptop_began() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let laptop = lab.product("");
        let (stack, ledger) = lab.with_ledger(STACK);
        laptop.at("2027-01-04T20:00").tick().await;
        lab.proxy
            .fail(usize::MAX, Fault::Status(422), |call| call.method == "PATCH");
        stack.at("2027-01-05T08:00").tick().await;
        assert!(outbox(&ledger).await.contains("could not wake Deployment/web"));
        lab.proxy.heal();
        stack.later(1).finish().await;
        let days = at("2027-01-04T00:00")..at("2027-01-06T00:00");
        assert!(
            ledger
                .report(None, days, &Grouping::Cluster, &Pricing::default())
                .await?
                .total
                .saved
                > 0.0
        );

        laptop.at("2027-01-05T20:00").tick().await;
        lab.kube.delete(&lab.namespace_path()).await?;
        stack.at("2027-01-05T21:00").tick().await;
        assert!(lab.kube.get(&lab.record_path()).await.is_err());
        Ok(())
    });
}

async fn recreate_at_zero(lab: &Lab, product: &Product) -> Result<()> {
    lab.kube.delete(&lab.namespace_path()).await?;
    eventually("the deletion", async || lab.kube.get(&lab.namespace_path()).await.err()).await?;
    product.tick().await;
    lab.schedule("always").await?;
    lab.add([deployment(&lab.ns, "web", 0)]).await
}

#[test]
fn where_counts_are_lost_the_alarm_gives_the_last_known_ones() {
    for loss in [
        "restored after its record went",
        "record removed by force",
        "record damaged",
    ] {
        with_lab(async |lab| {
            lab.add([deployment(&lab.ns, "web", 7)]).await?;
            let (product, ledger) = lab.with_ledger(STACK);
            product.tick().await;
            match loss {
                "record damaged" => lab.edit_record(|record| record["entries"] = json!(7)).await?,
                "record removed by force" => {
                    lab.kube
                        .patch(&lab.record_path(), &json!({"metadata": {"finalizers": null}}))
                        .await?;
                    lab.kube.delete(&lab.record_path()).await?;
                }
                _ => recreate_at_zero(lab, &product).await?,
            }
            for _ in 0..2 {
                let report = product.later(1).tick().await;
                assert!(
                    report.overdue() == 1 && !product.summary(&report).ready,
                    "{loss}: {report:?}"
                );
            }
            assert_eq!(
                outbox(&ledger).await.matches("Deployment/web was 7").count(),
                1,
                "{loss}"
            );
            lab.tool("kubectl scale deployment web --replicas 7").await?;
            assert_eq!(
                product.later(1).tick().await.overdue(),
                usize::from(loss == "record damaged"),
                "{loss}"
            );
            Ok(())
        });
    }
}

#[test]
fn a_time_past_any_calendar_is_that_records_problem_alone() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.ok("wake NS").await;
        lab.edit_record(|record| record["holds"]["tester"]["until"] = json!("+262142-12-31T00:00:00Z"))
            .await?;
        let other = lab.neighbour("other", Some("never")).await?;
        lab.schedule(OFFICE).await?;
        for (line, code) in [("run", 1), ("status", 0)] {
            let output = lab.cli(line).await;
            assert!(
                output.code == code && output.err.contains("the year 262142"),
                "{output:?}"
            );
        }
        assert_eq!(lab.web(&other).await, 0);
        Ok(())
    });
}

#[test]
fn serve_wakes_on_a_ledger_that_it_cannot_open_or_write() {
    for fault in ["corrupt", "a folder", "locked"] {
        with_lab(async |lab| {
            lab.add([deployment(&lab.ns, "web", 2)]).await?;
            lab.ok("run").await;
            lab.schedule("always").await?;
            let mut other_process = None;
            match fault {
                "corrupt" => std::fs::write(lab.ledger_path(), "not a database ".repeat(100))?,
                "a folder" => std::fs::create_dir(lab.ledger_path())?,
                _ => other_process
                    .insert(rusqlite::Connection::open(lab.ledger_path())?)
                    .execute_batch("BEGIN EXCLUSIVE")?,
            }
            let serve = Serve::start(&lab.configure(LOCAL)?, "127.0.0.1:0", "1s", &[]).await?;
            lab.wait_for("Deployment/web", 2).await?;
            assert!(
                std::fs::read_to_string(&serve.log)?.contains("the ledger failed"),
                "{fault}"
            );
            if other_process.take().is_some() {
                let ledger = eventually("the ledger", async || {
                    Sqlite::open(&lab.ledger_path()).ok().map(Ledger::new)
                })
                .await?;
                eventually("a heartbeat", async || ledger.heartbeat("dev").await.ok()??.seen).await?;
            }
            Ok(())
        });
    }
}

//! Breaks every request in turn. Later runs must restore everything, scale nothing down twice and blame nobody.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::lab::*;

/// Cuts the sleep, and then the wake, at each request, with each of `faults`. A crash comes only at the writes,
/// since one at a read leaves the cluster just as one after the write before it.
pub async fn cut_everywhere(
    lab: &Lab,
    product: &Product,
    ids: &[&str],
    faults: &[Fault],
    settled: impl AsyncFn() -> Result<()>,
) -> Result<()> {
    lab.schedule(OFFICE).await?;
    let before = lab.trace(ids).await;
    product.at("2027-01-04T19:00");
    for (fault, cuts_the_wake) in faults.iter().flat_map(|fault| [(*fault, false), (*fault, true)]) {
        for nth in 0.. {
            let is_crash = CRASHES.contains(&fault);
            let hit = Arc::new(AtomicBool::new(false));
            let cut = async || {
                let hit = hit.clone();
                let mut writes = 0..;
                lab.proxy.inject(move |call| {
                    let is_the_place = if is_crash {
                        call.is_write() && writes.next() == Some(nth)
                    } else {
                        call.index == nth
                    };
                    if is_the_place {
                        hit.store(true, SeqCst);
                        fault
                    } else {
                        Fault::None
                    }
                });
                let runs = async {
                    product.tick().await;
                    // A wake ends with a second run, which finds everything ready.
                    if cuts_the_wake {
                        settled().await.unwrap();
                        product.tick().await;
                    }
                };
                tokio::select! { () = runs => {}, () = lab.proxy.crashed() => {} }
                lab.proxy.heal();
            };
            let context = format!(
                "{fault:?} at place {nth} of the {}",
                if cuts_the_wake { "wake" } else { "sleep" }
            );
            lab.proxy.take();
            product.later(60);
            if !cuts_the_wake {
                cut().await;
            }
            // Every other time, nothing runs between the crash and the wake.
            if cuts_the_wake || nth % 2 == 0 {
                let summary = product.summary(&product.later(6).tick().await);
                assert_eq!((summary.state, summary.warnings), (State::Asleep, vec![]), "{context}");
                product.later(-6);
            }
            product.later(12 * 60);
            if cuts_the_wake {
                cut().await;
            }
            assert!(product.summary(&product.later(6).finish().await).ready, "{context}");
            settled().await?;
            assert_eq!(lab.trace(ids).await, before, "{context}");
            let mut scaled = HashSet::new();
            let landed = lab
                .proxy
                .take()
                .into_iter()
                .filter(|call| call.turns_off() && call.status == Some(200));
            assert!(
                landed.into_iter().all(|call| scaled.insert(call.path)),
                "{context}: something was turned off twice"
            );
            assert!(!lab.record().await.to_string().contains("scaledBackUp"), "{context}");
            product.later(11 * 60 - 6);
            if !hit.load(SeqCst) {
                assert!(nth > if is_crash { 2 } else { 5 }, "{context}");
                break;
            }
        }
    }
    Ok(())
}

pub const CRASHES: [Fault; 2] = [Fault::Crash { lands: false }, Fault::Crash { lands: true }];
const ALL: [&str; 3] = ["Deployment/web", "StatefulSet/db", "CronJob/report"];

/// They share a tier, so that each of the many wakes is one round.
async fn furnish(lab: &Lab) -> Result<()> {
    let ns = &lab.ns;
    lab.schedule(OFFICE).await?;
    lab.add(
        [
            deployment(ns, "web", 2),
            workload("StatefulSet", ns, "db", 1),
            cron_job(ns, "report"),
        ]
        .map(|it| annotated(it, "clusternap/wake-order", "0")),
    )
    .await
}

#[test]
fn a_crash_at_any_write_loses_nothing() {
    with_lab(async |lab| {
        furnish(lab).await?;
        cut_everywhere(lab, &lab.product(""), &ALL, &CRASHES, async || lab.settle().await).await
    });
}

#[test]
fn a_lost_reply_to_any_request_loses_nothing() {
    with_lab(async |lab| {
        furnish(lab).await?;
        cut_everywhere(lab, &lab.product(""), &ALL, &[Fault::LoseReply], async || {
            lab.settle().await
        })
        .await
    });
}

#[test]
fn errors_on_reads_records_and_workloads_lose_nothing() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let before = lab.trace(&ALL).await;
        let product = lab.product("");
        product.at("2027-01-04T20:00");
        let targets: [fn(&Call) -> bool; 3] = [
            |call| call.path.contains("/deployments?"),
            |call| call.is_write() && call.path.contains("configmaps"),
            |call| call.method == "PATCH",
        ];
        for (code, target) in [401, 403, 409, 429, 500]
            .into_iter()
            .flat_map(|code| targets.map(|target| (code, target)))
        {
            lab.proxy.fail(2, Fault::Status(code), target);
            for _ in 0..3 {
                product.tick().await;
                product.later(6);
            }
            assert_eq!(product.summary(&product.tick().await).asleep, 3, "{code}");
            lab.proxy.fail(2, Fault::Status(code), target);
            product.later(12 * 60 - 18).tick().await;
            product.later(1).tick().await;
            assert!(product.summary(&product.later(1).finish().await).ready, "{code}");
            assert_eq!(lab.trace(&ALL).await, before, "{code}");
            product.later(12 * 60 - 2);
        }
        Ok(())
    });
}

#[test]
fn a_429_is_waited_out_within_the_run() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let seen = Arc::new(std::sync::Mutex::new(Vec::new()));
        let times = seen.clone();
        lab.proxy.inject(move |call| {
            let mut times = lock(&times);
            times.extend(call.path.contains("/web/scale").then(std::time::Instant::now));
            if call.path.contains("/web/scale") && times.len() == 1 {
                Fault::Status(429)
            } else {
                Fault::None
            }
        });
        assert_eq!(lab.product("").at("2027-01-04T20:00").tick().await.turned_off, 3);
        let times = lock(&seen);
        assert!(times[1] - times[0] >= std::time::Duration::from_secs(1));
        Ok(())
    });
}

#[test]
fn a_write_that_hangs_holds_up_no_other() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let product = lab.product("");
        product.at("2027-01-04T20:00").tick().await;
        lab.proxy
            .fail(usize::MAX, Fault::Hang, |call| call.path.contains("/db/scale"));
        let report = product.later(12 * 60).tick().await;
        assert!(report.turned_on == 2 && product.summary(&report).problem.unwrap().contains("no answer within"));
        lab.proxy.heal();
        product.later(1).tick().await;
        assert_eq!(lab.replicas("StatefulSet/db").await, 1);
        Ok(())
    });
}

#[test]
fn a_zero_that_lands_after_the_wake_is_undone() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let product = lab.product("");
        lab.proxy
            .fail(usize::MAX, Fault::Late, |call| call.path.contains("/web/scale"));
        product.at("2027-01-05T07:59").tick().await;
        lab.proxy.heal();
        product.later(1).finish().await;
        assert!(lab.proxy.land_late_writes().await.contains(&200));
        assert_eq!(lab.web(&lab.ns).await, 0);
        product.later(10).tick().await;
        assert_eq!(lab.web(&lab.ns).await, 2);
        Ok(())
    });
}

#[test]
fn a_refused_wake_is_kept_retried_and_reported() {
    with_lab(async |lab| {
        furnish(lab).await?;
        let (product, ledger) = lab.with_ledger(SLACK);
        product.at("2027-01-04T20:00").tick().await;
        lab.proxy.fail(usize::MAX, Fault::Status(422), |call| {
            call.method == "PATCH" && call.path.contains("cronjobs")
        });
        product.later(12 * 60).tick().await;
        assert_eq!(product.later(10).tick().await.overdue(), 1);
        assert_eq!(
            json!(ledger.outbox().await?)
                .to_string()
                .matches("could not wake CronJob/report")
                .count(),
            1
        );
        lab.proxy.heal();
        let summary = product.summary(&product.later(1).finish().await);
        assert!(summary.ready, "{summary:?} {}", lab.record().await);
        assert_eq!(lab.get("CronJob/report").await["spec"]["suspend"], false);
        Ok(())
    });
}

#[test]
fn an_expired_continuation_restarts_the_list() {
    with_lab(async |lab| {
        lab.add(
            (0..510)
                .map(|n| deployment(&lab.ns, &format!("idle-{n}"), 0))
                .chain([deployment(&lab.ns, "web", 2)]),
        )
        .await?;
        lab.proxy.fail(1, Fault::Status(410), |call| {
            call.path.contains("deployments") && call.path.contains("continue=")
        });
        assert_eq!(lab.ok("run -o json").await.json()["clusters"][0]["turnedOff"], 1);
        assert_eq!(
            lab.proxy
                .take()
                .iter()
                .filter(|call| call.path.contains("/deployments?"))
                .count(),
            4
        );
        lab.kube.delete(&lab.path("Deployment")).await
    });
}

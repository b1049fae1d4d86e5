//! One machine's wrong clock loses no count, blocks no command and invents no money.

use clusternap_core::config::Pricing;
use clusternap_core::savings::Grouping;

use crate::lab::*;

#[test]
fn a_lease_holds_across_clocks_that_disagree() {
    for seconds in [45, -45] {
        with_lab(async |lab| {
            lab.add([deployment(&lab.ns, "web", 3)]).await?;
            let sleeper = lab.product_with_wrong_clock(TimeDelta::seconds(seconds));
            let held_up = lab.hold_up(Call::turns_off);
            let wake = async {
                held_up.await;
                let status = json!({"status": {"collisionCount": 1}});
                lab.kube
                    .patch(&lab.path("Deployment/web/status"), &status)
                    .await
                    .unwrap();
                lab.ok("wake NS").await
            };
            tokio::join!(sleeper.tick(), wake);
            lab.ok("run").await;
            assert_eq!(lab.web(&lab.ns).await, 3, "{seconds}");
            Ok(())
        });
    }
}

#[test]
fn a_command_from_a_clock_that_is_days_fast_blocks_no_later_one() {
    with_lab(async |lab| {
        lab.schedule(&awake_now()).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let fast = lab.product_with_wrong_clock(TimeDelta::days(3));
        let report = fast.run(&fast.sleep_request(), 0).await;
        assert!(
            report.warnings.iter().any(|warning| warning.contains("clock is")),
            "{report:?}"
        );
        assert!(fast.summary(&report).next.unwrap().at < Clock::default().now() + TimeDelta::hours(5));
        // A wrong clock is corrected by the `Date` header, which is in whole seconds.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        lab.ok("wake NS").await;
        assert_eq!(lab.web(&lab.ns).await, 2);

        fast.run(
            &Trigger::Command(Command::new(CommandKind::Pause { wake: false }, "sam", fast.now())),
            0,
        )
        .await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        lab.ok("unpause").await;
        Ok(())
    });
}

#[test]
fn a_stamp_that_an_earlier_release_left_in_the_future_blocks_nothing() {
    with_lab(async |lab| {
        lab.schedule(&awake_now()).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        for line in ["wake NS", "resume NS"] {
            lab.ok("sleep NS").await;
            let future = Clock::default().now() + TimeDelta::days(3);
            let sleep = json!({"by": "sam", "issued": future, "until": future + TimeDelta::hours(4)});
            lab.edit_record(|record| record["manualSleep"] = sleep).await?;
            lab.ok(line).await;
            assert_eq!(lab.web(&lab.ns).await, 2, "{line}");
        }
        Ok(())
    });
}

#[test]
fn a_sleep_from_a_clock_that_is_days_slow_saves_only_what_it_saved() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.product_with_wrong_clock(TimeDelta::days(-3)).tick().await;
        let (product, ledger) = lab.with_ledger("");
        product.later(60).run(&product.wake_request(60), 60).await;
        let week = product.now() - TimeDelta::weeks(1)..product.now();
        let report = ledger
            .report(None, week, &Grouping::Cluster, &Pricing::default())
            .await?;
        let cores = lab.get("Deployment/web").await["spec"]["template"]["spec"].clone();
        let hours = report.rows[0].saved_hours.cpu / (2.0 * clusternap_core::model::Resources::of_pod(&cores).cpu);
        assert!((0.99..1.05).contains(&hours), "{hours}");
        Ok(())
    });
}

#[test]
fn every_command_tells_its_user_of_a_wrong_clock() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        assert!(!lab.ok("status").await.err.contains("clock"));
        lab.proxy.move_clock(TimeDelta::days(-3));
        for line in ["run", "status", "plan", "doctor", "wake NS", "pause"] {
            let output = lab.cli(line).await;
            assert!(
                format!("{}{}", output.out, output.err).contains("ahead of the cluster's"),
                "{line}: {output:?}"
            );
        }
        Ok(())
    });
}

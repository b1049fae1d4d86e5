//! What a developer finds at night, and in the morning.

use clusternap_tests::operators::BROKEN_TAG;

use crate::lab::*;

#[test]
fn an_event_says_at_any_hour_of_a_sleep_how_to_wake_it_for_one_write_an_hour() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let (product, _) = lab.with_ledger("help: 'Ask in #platform.'");
        let reminders = async || -> Result<Vec<String>> {
            let events: Value = lab.tool("kubectl get events -o json").await?.parse()?;
            let messages = events.list("/items").iter().map(|it| it.text("/message").to_string());
            Ok(messages.filter(|it| it.contains("ClusterNap has")).collect())
        };
        product.at("2027-01-11T20:00").tick().await;
        let first = reminders().await?;
        for words in [
            "asleep until",
            "08:00",
            &format!("wake {}", lab.ns),
            "Ask in #platform.",
        ] {
            assert!(
                !first.is_empty() && first.iter().all(|it| it.contains(words)),
                "{words}: {first:?}"
            );
        }
        for _ in 0..18 {
            product.later(10).tick().await;
        }
        assert_eq!(reminders().await?.len(), first.len() + 3);
        Ok(())
    });
}

#[test]
fn what_was_broken_before_is_restored_and_holds_up_no_tier_and_no_readiness() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.kube
            .apply(&tagged(workload("StatefulSet", &lab.ns, "db", 1), BROKEN_TAG))
            .await?;
        let has_a_pod = async || (lab.get("StatefulSet/db").await["status"]["replicas"] == 1).then_some(());
        eventually("the pod of db", has_a_pod).await?;
        let product = lab.product("");
        product.at("2027-01-11T20:00").finish().await;
        lab.wait_for("StatefulSet/db", 0).await?;

        let summary = product.summary(&product.at("2027-01-12T08:00").finish().await);
        let codes = Vec::from_iter(summary.problems.iter().map(|it| it.code.as_str()));
        assert_eq!((summary.ready, codes), (true, vec!["broken-before"]), "{summary:?}");
        assert_eq!((lab.replicas("StatefulSet/db").await, lab.web(&lab.ns).await), (1, 2));
        Ok(())
    });
}

#[test]
fn an_automatic_early_wake_learns_from_a_slow_morning_and_the_digest_counts_both() {
    with_lab(async |lab| {
        lab.schedule("office").await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let office = "schedules: {office: {timezone: UTC, awake: ['08:00-20:00'], wakeEarly: auto}}\n";
        let (product, ledger) = lab.with_ledger(&format!("{SLACK}{office}"));
        product.at("2027-01-11T20:00").finish().await;
        lab.settle().await?;
        product.at("2027-01-12T07:50").tick().await;
        assert_eq!(lab.web(&lab.ns).await, 2);
        lab.settle().await?;
        // The pods are first seen to be ready after 19 minutes. With a quarter and a minute more, that makes 25.
        product.at("2027-01-12T08:09").finish().await;
        product.at("2027-01-12T20:00").finish().await;
        for (time, replicas) in [("2027-01-13T07:34", 0), ("2027-01-13T07:35", 2)] {
            product.at(time).finish().await;
            assert_eq!(lab.web(&lab.ns).await, replicas, "{time}");
        }

        product.at("2027-01-18T09:00").tick().await;
        crate::services::slack::deliver(&crate::services::slack::intake(lab, &product, &ledger)).await;
        let digest = lab.slack.message("Last week").await?.to_string();
        assert!(digest.contains("1 of 2 mornings"), "{digest}");
        Ok(())
    });
}

//! Commands for several namespaces, and the commands that end by themselves.

use clusternap_tests::serve::WAKE_TOKEN;
use clusternap_tests::slack::{OPERATOR, TEAM};

use crate::lab::*;

/// `NS`, and `NS-1` to `NS-count`, of which the first has the label `team=shop`.
async fn furnish(lab: &Lab, count: usize) -> Result<Vec<String>> {
    lab.add([deployment(&lab.ns, "web", 2)]).await?;
    let mut names = vec![lab.ns.clone()];
    for n in 1..=count {
        names.push(lab.neighbour(&n.to_string(), Some("never")).await?);
    }
    let labels = json!({"metadata": {"labels": {"team": "shop"}}});
    lab.kube
        .patch(&path("", &format!("Namespace/{}", names[1])), &labels)
        .await?;
    Ok(names)
}

async fn counts(lab: &Lab, names: &[String]) -> Vec<i64> {
    futures::future::join_all(names.iter().map(|name| lab.web(name))).await
}

#[test]
fn commands_take_names_globs_and_labels() {
    with_lab(async |lab| {
        let names = furnish(lab, 2).await?;
        lab.ok("run").await;
        for (line, code, expected) in [
            ("wake NS-* --wait", 0, [0, 2, 2]),
            ("sleep -l team=shop", 0, [0, 0, 2]),
            ("wake dev/NS absent --wait", 1, [2, 0, 2]),
            ("sleep NS -l team=shop", 1, [2, 0, 2]),
            ("sleep", 2, [2, 0, 2]),
            ("sleep -l=", 2, [2, 0, 2]),
            ("resume */t*", 0, [0, 0, 0]),
        ] {
            let output = lab.cli(line).await;
            assert_eq!(
                (output.code, counts(lab, &names).await),
                (code, expected.to_vec()),
                "{line}: {output:?}"
            );
        }
        for (command, list) in [
            ("status", "/namespaces"),
            ("plan", "/namespaces"),
            ("doctor", "/workloads"),
        ] {
            for (selection, count) in [("", 3), ("NS NS-2", 2), ("NS* -l team", 1)] {
                assert_eq!(
                    lab.ok(&format!("{command} {selection} -o json"))
                        .await
                        .json()
                        .list(list)
                        .len(),
                    count
                );
            }
            let missed = lab.cli(&format!("{command} pr-*")).await;
            assert!(missed.code == 1 && missed.err.contains("matches pr-*"), "{missed:?}");
        }
        Ok(())
    });
}

#[test]
fn a_wake_ends_at_a_time_in_the_schedules_zone_and_says_what_it_is_for() {
    with_lab(async |lab| {
        lab.schedule("never Asia/Tokyo").await?;
        // Far enough ahead that the hold cannot end during the test. Tokyo is always nine hours ahead of UTC.
        let end = Clock::default().now() + TimeDelta::hours(3);
        let in_tokyo = (end + TimeDelta::hours(9)).format("%H:00");
        lab.ok(&format!("wake NS --until {in_tokyo} --reason demo")).await;
        let status = lab.status().await;
        assert!(
            status["holds"][0]["until"] == end.format("%FT%H:00:00Z").to_string()
                && status.text("/reason").ends_with("(demo)"),
            "{status}"
        );
        for (flags, cause) in [
            ("--until 2020-01-01", "has passed"),
            ("--until soon", "not a time"),
            ("--until 18:00 --for 1h", "cannot be used"),
        ] {
            let refused = lab.cli(&format!("wake NS {flags}")).await;
            assert!(refused.code == 2 && refused.err.contains(cause), "{refused:?}");
        }
        Ok(())
    });
}

#[test]
fn slack_answers_once_for_many_namespaces() {
    with_lab(async |lab| {
        let names = furnish(lab, 6).await?;
        let slack = SLACK.replace("access: {", "access: {wake: [U1], ");
        let stack = lab.stack(&format!("{EKS}{slack}")).await?;
        stack.tick().await?;
        let nap = async |user: &str, text: &str| {
            let url = lab.slack.response_url();
            (
                answer(stack.endpoints.slash(user, &text.replace("NS", &lab.ns), &url))
                    .await
                    .unwrap()
                    .1,
                url,
            )
        };
        let (_, url) = nap("U1", "wake NS* 1h --reason <!channel> demo").await;
        lab.slack.reply(&url).await?;
        let replies = || {
            lab.slack
                .state()
                .replies
                .values()
                .flatten()
                .map(Value::to_string)
                .collect::<Vec<_>>()
        };
        let reply = replies().concat();
        assert!(
            names.iter().all(|name| reply.contains(&format!("{name} is ready"))),
            "{reply}"
        );
        stack.idle().await?;
        assert_eq!((replies().len(), counts(lab, &names).await), (1, vec![2; 7]));
        assert!(
            nap("U1", "status NS-1 NS-2")
                .await
                .0
                .contains("0 of 2 namespaces asleep")
        );
        assert!(
            nap("U1", "why -l team=shop")
                .await
                .0
                .contains("(&lt;!channel&gt; demo)")
        );
        assert!(nap("U1", "sleep NS*").await.0.contains("access.sleep"));
        assert!(nap(OPERATOR, "sleep NS absent").await.0.contains("is named absent"));
        let (question, url) = nap(OPERATOR, "sleep NS-?").await;
        answer(
            stack
                .endpoints
                .press(OPERATOR, TEAM, &serde_json::from_str(&question)?, &url),
        )
        .await?;
        stack.idle().await?;
        assert_eq!(counts(lab, &names).await, [2, 0, 0, 0, 0, 0, 0]);
        assert!(
            lab.slack
                .reply(&nap(OPERATOR, "pause for 1h").await.1)
                .await?
                .contains("is paused until")
        );
        stack.idle().await
    });
}

#[test]
fn a_persons_sleep_turns_off_what_was_left_running_once() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.add([deployment(ns, "web", 2), deployment(ns, "api", 3)]).await?;
        let stack = lab.product("installation: acme");
        stack.tick().await;
        let scale_back_up = async || {
            lab.kube.scale(&lab.path("Deployment/web"), 4).await?;
            lab.settle().await?;
            assert_eq!(stack.summary(&stack.tick().await).left_running, 1);
            anyhow::Ok(())
        };
        scale_back_up().await?;
        lab.add([deployment(ns, "new", 1)]).await?;
        assert_eq!(stack.tick().await.turned_off, 0);

        // From a laptop, and then as a job that Lambda delivers twice.
        assert!(lab.ok("sleep NS").await.out.contains("turned off 2 workloads"));
        scale_back_up().await?;
        let order = stack.sleep_request();
        assert_eq!(stack.handle(&order).await.turned_off, 1);
        scale_back_up().await?;
        assert_eq!(stack.handle(&order).await.turned_off + stack.tick().await.turned_off, 0);

        lab.ok("wake NS --wait").await;
        assert_eq!(
            [
                lab.web(ns).await,
                lab.replicas("Deployment/api").await,
                lab.replicas("Deployment/new").await
            ],
            [4, 3, 1]
        );
        Ok(())
    });
}

#[test]
fn ci_holds_a_namespace_that_is_a_second_old_and_ends_only_its_own_hold() {
    with_lab(async |lab| {
        let stack = lab.stack(EKS).await?;
        stack.tick().await?;
        let new = lab.neighbour("new", Some("never")).await?;
        let http = &stack.endpoints.http;
        let url = |job: &str| format!("{}/wake/dev/{new}?as={job}", stack.endpoints.webhook);
        for job in ["a", "b"] {
            assert_eq!(answer(http.post(url(job)).bearer_auth(WAKE_TOKEN)).await?.0, 202);
        }
        stack.idle().await?;
        stack.tick().await?;
        assert!(
            answer(http.get(url("a")).bearer_auth(WAKE_TOKEN))
                .await?
                .1
                .contains(r#""ready":true"#)
        );
        assert_eq!(answer(http.delete(url("a"))).await?.0, 401);
        for (job, replicas) in [("a", 2), ("b", 0)] {
            assert_eq!(answer(http.delete(url(job)).bearer_auth(WAKE_TOKEN)).await?.0, 202);
            stack.idle().await?;
            assert_eq!(lab.web(&new).await, replicas);
        }
        // Nor does it end a person's sleep.
        lab.annotate(&new, "schedule", &awake_now()).await?;
        lab.ok("sleep NS-new").await;
        answer(http.delete(url("a")).bearer_auth(WAKE_TOKEN)).await?;
        stack.idle().await?;
        assert_eq!(lab.web(&new).await, 0);
        Ok(())
    });
}

#[test]
fn a_pause_runs_out_and_a_freeze_holds_an_annotated_namespace() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        assert!(lab.ok("pause --for 2h").await.out.contains("paused by tester until"));
        let freeze = "exceptions: [{state: awake, from: 2090-01-09, to: 2090-01-10, timezone: Asia/Tokyo}]";
        let product = lab.product(freeze);
        assert_eq!(product.later(119).tick().await.turned_off, 0);
        let report = product.later(2).tick().await;
        assert_eq!((report.turned_off, product.summary(&report).state), (1, State::Asleep));
        assert_eq!(product.at("2090-01-08T15:00").finish().await.turned_on, 1);
        assert_eq!(product.at("2090-01-10T15:00").tick().await.turned_off, 1);

        lab.configure(&format!("{LOCAL}{freeze}"))?;
        let week = lab.ok("schedule --namespace NS --from 2090-01-07 -o json").await.json();
        assert_eq!(
            week["transitions"][0],
            json!({"at": "2090-01-08T15:00:00Z", "to": "awake"})
        );
        Ok(())
    });
}

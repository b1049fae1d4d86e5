//! A team's own time in Slack, and what the platform's channel is told.

use clusternap_tests::serve::SIGNING_SECRET;
use clusternap_tests::slack::{OPERATOR, TEAM};

use crate::lab::*;
use crate::services::slack::{deliver, intake};

/// Types `/nap TEXT` in the channel `#team`. Returns the first answer, and the URL of the later answer.
async fn say(lab: &Lab, serve: &Serve, user: &str, text: &str) -> Result<(String, String)> {
    let (url, text) = (lab.slack.response_url(), text.replace("NS", &lab.ns));
    let fields = [
        ("command", "/nap"),
        ("team_id", TEAM),
        ("user_id", user),
        ("channel_id", "C0TEAM"),
        ("channel_name", "team"),
        ("text", &text),
        ("response_url", &url),
    ];
    let (_, body) = answer(serve.endpoints.signed("commands", SIGNING_SECRET, 0, &fields)).await?;
    Ok((body, url))
}

#[test]
fn in_its_own_channel_a_team_needs_no_name_and_changed_hours_are_posted() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.annotate(&lab.ns, "slack-channel", "#team").await?;
        let other = lab.neighbour("other", Some("never")).await?;
        let serve = lab.serve(SLACK, "500ms").await?;
        let done = async |user: &str, text: &str| lab.slack.reply(&say(lab, &serve, user, text).await?.1).await;

        done("U1", "wake").await?;
        lab.wait_for("Deployment/web", 2).await?;
        assert_eq!(lab.web(&other).await, 0);

        done("U1", "wake from tomorrow 9am until 11am").await?;
        let id = lab.record().await["planned"][0].text("/id").to_string();
        let listed = async || {
            say(lab, &serve, "U1", "schedule")
                .await
                .ok()
                .filter(|it| it.0.contains(&id))
        };
        eventually("the plan in the list", listed).await?;
        done("U1", &format!("cancel NS {id}")).await?;
        assert!(lab.record().await["planned"][0]["cancelled"].is_string());

        let set = "schedule set Mon-Fri 09:00-18:00 UTC";
        assert!(say(lab, &serve, "U1", set).await?.0.contains("access.sleep"));
        done(OPERATOR, set).await?;
        let posted = async || {
            let messages = lab.slack.saying("set its hours");
            let mut channels = Vec::from_iter(messages.iter().filter_map(|it| it.optional("/channel")));
            channels.sort();
            (channels == ["#platform", "#team"]).then_some(())
        };
        eventually("a message in both channels", posted).await
    });
}

#[test]
fn a_pause_and_a_bulk_hold_reach_the_channel_once_and_the_pause_is_a_metric() {
    with_lab(async |lab| {
        for suffix in ["a", "b", "c", "d"] {
            lab.kube
                .apply(&namespace(&format!("{}-{suffix}", lab.ns), Some("never")))
                .await?;
        }
        let serve = lab.serve(SLACK, "500ms").await?;
        lab.ok("wake NS* --for 1h --yes").await;
        lab.slack.message("has held 5 namespaces").await?;
        lab.ok("pause").await;
        assert_eq!(lab.slack.message("paused the cluster").await?["channel"], "#platform");
        let metric = async || {
            let (_, text) = answer(serve.page("/metrics")).await.ok()?;
            text.contains(r#"clusternap_paused{cluster="dev"} 1"#).then_some(())
        };
        eventually("the metric", metric).await?;
        lab.ok("unpause").await;
        lab.slack.message("unpaused the cluster").await?;
        assert_eq!(lab.slack.saying("has held 5 namespaces").len(), 1);
        Ok(())
    });
}

#[test]
fn the_digest_lists_the_longest_holds_with_their_cost() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let (product, ledger) = lab.with_ledger(&format!("{SLACK}{}", crate::answers::PRICES));
        product.at("2027-01-11T20:00").finish().await;
        product.at("2027-01-12T08:00").finish().await;
        product
            .at("2027-01-12T18:00")
            .handle(&product.wake_request(12 * 60))
            .await;
        for time in ["2027-01-13T06:00", "2027-01-13T08:00", "2027-01-18T09:00"] {
            product.at(time).finish().await;
        }
        deliver(&intake(lab, &product, &ledger)).await;
        // Its first two hours were within the schedule, and two replicas cost 2 USD an hour.
        let digest = lab.slack.message("Last week").await?.to_string();
        assert!(
            digest.contains("by sam: 10 hours, which cost about 20.00 USD"),
            "{digest}"
        );
        Ok(())
    });
}

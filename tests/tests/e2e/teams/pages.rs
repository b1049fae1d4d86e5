//! A team's own time on the dashboard, and pages that are out of date, in a real browser.

use clusternap_tests::browser::Browser;
use clusternap_tests::slack::{OPERATOR, TEAM};

use crate::dashboard::errands::{page_of, serve_with};
use crate::lab::*;

async fn signed_in(lab: &Lab, serve: &Serve, user: &str) -> Result<Browser> {
    let browser = Browser::start().await?;
    lab.slack.state().signed_in = (user.into(), TEAM.into());
    browser.open(&page_of(lab, serve)).await?;
    browser.click("a.sign-in").await?;
    browser.sees("h1", &lab.ns).await?;
    Ok(browser)
}

async fn fill(browser: &Browser, name: &str, value: &str) -> Result<()> {
    browser
        .evaluate(&format!(
            "document.querySelector('[name={name}]').value = {}",
            json!(value)
        ))
        .await
        .map(drop)
}

async fn has(browser: &Browser, selector: &str) -> Result<bool> {
    Ok(browser
        .evaluate(&format!("!!document.querySelector({})", json!(selector)))
        .await?
        == true)
}

/// Keeps the fields of the namespace's buttons as they are now, like a window that has stopped refreshing.
async fn keep_the_form(browser: &Browser) -> Result<()> {
    let form = "document.querySelector('form.control')";
    browser
        .evaluate(&format!(
            "window.kept = [{form}.action, [...new FormData({form})]], true"
        ))
        .await
        .map(drop)
}

/// Sends the kept form, and returns the status.
async fn press_the_kept_form(browser: &Browser, fields: Value) -> Result<Value> {
    let body = format!("new URLSearchParams({{...Object.fromEntries(kept[1]), ...{fields}}})");
    browser
        .evaluate(&format!(
            "fetch(kept[0], {{method: 'POST', body: {body}}}).then((it) => it.status)"
        ))
        .await
}

#[test]
fn the_page_shows_two_weeks_and_a_permitted_person_plans_and_changes_hours() {
    with_lab(async |lab| {
        let day = |ahead: i64| {
            (Clock::default().now() + TimeDelta::days(ahead))
                .format("%F")
                .to_string()
        };
        lab.kube
            .annotate(&lab.namespace_path(), "clusternap/schedule", None)
            .await?;
        let config = format!(
            "{SLACK}schedules: {{office: {{timezone: UTC, awake: ['08:00-20:00'], holidays: [{}]}}}}
namespaces: [{{match: {{names: ['t*']}}, schedule: office, maxHoursPerWeek: 90}}]",
            day(9)
        );
        let serve = serve_with(lab, &config, &[]).await?;
        let browser = signed_in(lab, &serve, OPERATOR).await?;
        browser.sees("#hours", "from the rule at line 5").await?;
        browser.sees("#coming", "Holiday").await?;

        for (verb, ahead, words) in [("plan-hold", 3, "A planned hold"), ("plan-sleep", 5, "A planned sleep")] {
            browser.click("#new-plan summary").await?;
            fill(&browser, "start", &format!("{}T09:00", day(ahead))).await?;
            fill(&browser, "end", &format!("{}T22:00", day(ahead))).await?;
            fill(&browser, "reason", "<b>load</b>").await?;
            browser.click(&format!("button[value={verb}]")).await?;
            browser.sees("#plans", words).await?;
        }
        browser.sees("#plans", "<b>load</b>").await?;
        assert!(has(&browser, "#coming svg .held").await? && has(&browser, "#coming svg .planned").await?);
        browser.click("#plans li:last-child button").await?;
        browser.sees("#history", "cancelled the sleep").await?;

        browser.click("#change-hours summary").await?;
        assert_eq!(browser.barriers().await?, json!([]));
        fill(&browser, "hours", "always").await?;
        browser.click("button[value=set-hours]").await?;
        browser.sees("main", "its rule allows at most 90").await?;
        fill(&browser, "hours", "Mon-Fri 09:00-18:00 UTC").await?;
        browser.click("button[value=set-hours]").await?;
        browser.sees("#hours", "as Member ops set it").await?;
        browser.sees("#coming", "Holiday").await?;
        browser.click("#change-hours summary").await?;
        browser.click("button[value=reset-hours]").await?;
        browser.sees("#hours", "from the rule at line 5").await?;

        let browser = signed_in(lab, &serve, "U1").await?;
        assert!(has(&browser, "button[value=plan-hold]").await?);
        assert!(!has(&browser, "#change-hours, button[value=plan-sleep], #plans button").await?);
        keep_the_form(&browser).await?;
        assert_eq!(
            press_the_kept_form(&browser, json!({"verb": "set-hours", "hours": "never"})).await?,
            403
        );
        Ok(())
    });
}

#[test]
fn a_stale_page_ends_no_hold_and_shortens_none_and_a_mistaken_sleep_is_undone() {
    with_lab(async |lab| {
        lab.schedule(&awake_now()).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        // No tick comes, so the ledger does not learn of a hold from the command line.
        let environment = [("CLUSTERNAP_SLACK_CLIENT_ID", clusternap_tests::slack::CLIENT_ID)];
        let environment = [&Serve::connected_to(&lab.slack.api), &environment[..]].concat();
        let config = lab.configure(&format!("{LOCAL}{SLACK}"))?;
        let serve = Serve::start(&config, "127.0.0.1:0", "1h", &environment).await?;
        let ledger = Ledger::new(Sqlite::open(&lab.ledger_path())?);
        eventually("a status", async || ledger.status("dev", &lab.ns).await.ok()?).await?;
        let browser = signed_in(lab, &serve, OPERATOR).await?;

        lab.ok("wake NS --for 1h").await;
        browser.click("button[value=sleep]").await?;
        browser.sees("main", "which you were not shown").await?;
        assert!(lab.record().await["manualSleep"].is_null());
        browser.click("button[value=sleep]").await?;
        browser.sees("dialog", "the hold of").await?;
        browser.click("dialog button").await?;
        browser.sees("#state", "put to sleep by Member ops").await?;
        browser.open(&page_of(lab, &serve)).await?;
        browser.click("button[value=resume]").await?;
        browser.sees("#state", "ready").await?;
        assert_eq!(lab.web(&lab.ns).await, 2);

        keep_the_form(&browser).await?;
        let held_until = async || {
            lab.record().await["holds"][OPERATOR]
                .text("/until")
                .parse::<Time>()
                .ok()
        };
        let before = held_until().await;
        press_the_kept_form(&browser, json!({"verb": "extend", "for": "8h"})).await?;
        let longer = eventually("the hold", async || held_until().await.filter(|it| Some(*it) > before)).await?;
        press_the_kept_form(&browser, json!({"verb": "extend", "for": "1h"})).await?;
        press_the_kept_form(&browser, json!({"verb": "end"})).await?;
        browser.sees("main", "which you were not shown").await?;
        assert_eq!(held_until().await, Some(longer));
        Ok(())
    });
}

#[test]
fn the_overview_has_previews_last_and_filters_and_keeps_a_row_that_was_just_woken() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let preview = lab.neighbour("a-preview", None).await?;
        let shop = lab.neighbour("shop", Some("never")).await?;
        let broken = lab.neighbour("typo", Some("ofice")).await?;
        lab.label(json!({"team": "search"})).await?;
        let rules = "namespaces:
- {match: {names: ['*-preview']}, idleAfter: 1h}
- {match: {names: ['*-shop']}, access: {wake: [U1]}}";
        let serve = serve_with(lab, &format!("{SLACK}{rules}"), &[]).await?;
        let browser = signed_in(lab, &serve, "U1").await?;
        let listed = async |query: &str| -> Result<Vec<String>> {
            browser.open(&format!("{}/?{query}", serve.endpoints.dashboard)).await?;
            let names = "[...document.querySelectorAll('#namespaces tbody th a')].map((it) => it.innerText)";
            Ok(browser.evaluate(names).await?.texts(""))
        };
        assert_eq!(listed("").await?, [lab.ns.as_str(), &shop, &broken, &preview]);
        let schedule = "document.querySelector('#namespaces tbody tr:nth-child(3) .wide').textContent";
        assert!(browser.evaluate(schedule).await?.text("").contains("cannot be read"));
        assert_eq!(listed("labels=team%3Dsearch").await?, [lab.ns.as_str()]);
        assert_eq!(listed("mine=on").await?, [shop]);
        listed("labels=a%3D%3D%3Db").await?;
        browser.sees("#slip", "left out of the filter").await?;

        listed("state=asleep&labels=team%3Dsearch").await?;
        browser.click("button[value=wake]").await?;
        browser.sees("#namespaces tbody", "ready").await?;
        assert_eq!(
            browser
                .evaluate("!!document.activeElement.closest('#namespaces tbody')")
                .await?,
            true
        );

        // A second click on one spot is not for the button that has come there since the first.
        let click = |verb: &str| {
            let event = "new MouseEvent('click', {bubbles: true, cancelable: true, detail: 1, clientX: 5, clientY: 5})";
            format!("document.querySelector('button[value={verb}]').dispatchEvent({event})")
        };
        assert_eq!(
            browser
                .evaluate(&format!("[{}, {}]", click("extend"), click("end")))
                .await?,
            json!([true, false])
        );
        Ok(())
    });
}

#[test]
fn slips_get_a_page_that_says_what_is_wrong_and_any_tab_signs_out() {
    with_lab(async |lab| {
        let serve = serve_with(lab, SLACK, &[]).await?;
        let dashboard = &serve.endpoints.dashboard;
        let browser = signed_in(lab, &serve, "U1").await?;
        browser
            .open(&format!("{dashboard}/savings?from=2027-01-09&to=2027-01-02"))
            .await?;
        browser.sees("main [role=alert]", "before").await?;
        assert!(has(&browser, "input[name=from]").await?);
        browser
            .open(&format!("{dashboard}/namespaces/dev/nowhere/history"))
            .await?;
        browser.sees("main", "nowhere").await?;
        assert_eq!(
            browser.evaluate("fetch(location.href).then((it) => it.status)").await?,
            404
        );

        browser.open(dashboard).await?;
        browser
            .evaluate("document.querySelectorAll('#account input').forEach((it) => it.value = 'of an older session')")
            .await?;
        browser.click("#account button").await?;
        let is_signed_out = async || {
            browser.open(&page_of(lab, &serve)).await.ok()?;
            has(&browser, "a.sign-in").await.ok()?.then_some(())
        };
        eventually("the end of the session", is_signed_out).await
    });
}

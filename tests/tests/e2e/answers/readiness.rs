//! `ready` is never true on old evidence, whatever state the ledger is in.

use clusternap_tests::serve::WAKE_TOKEN;

use crate::lab::*;
use crate::safety::claims::{post_wake, readiness};

async fn wait_until_ready(lab: &Lab, serve: &Serve) -> Result<()> {
    let url = format!("{}/wake/dev/{}", serve.endpoints.webhook, lab.ns);
    let is_ready = async || {
        let (_, body) = answer(serve.endpoints.http.get(&url).bearer_auth(WAKE_TOKEN))
            .await
            .ok()?;
        body.contains("\"ready\":true").then_some(())
    };
    eventually("readiness", is_ready).await
}

async fn serve_a_ready_namespace(lab: &Lab, interval: &str) -> Result<Serve> {
    lab.schedule(&awake_now()).await?;
    lab.add([deployment(&lab.ns, "web", 2)]).await?;
    let serve = lab.serve("", interval).await?;
    wait_until_ready(lab, &serve).await.map(|()| serve)
}

#[test]
fn a_sleep_that_the_ledger_has_not_heard_of_ends_readiness() {
    with_lab(async |lab| {
        let serve = serve_a_ready_namespace(lab, "1h").await?;
        lab.ok("sleep NS").await;
        let answer = readiness(lab, &serve, "").await;
        assert_eq!(json!([answer["ready"], answer["state"]]), json!([false, "asleep"]));
        Ok(())
    });
}

#[test]
fn a_ledger_that_can_be_read_but_not_written_never_says_ready() {
    with_lab(async |lab| {
        let serve = serve_a_ready_namespace(lab, "1h").await?;
        // As on a full disk, the rows that are there can still be read.
        let writer = rusqlite::Connection::open(lab.ledger_path())?;
        writer.execute_batch("BEGIN IMMEDIATE")?;
        lab.ok("sleep NS").await;
        let answer = readiness(lab, &serve, "").await;
        assert_eq!(
            json!([answer["ready"], answer["stale"]]),
            json!([false, true]),
            "{answer}"
        );
        assert!(answer.text("/problem").contains("the ledger may be refusing writes"));
        drop(writer);
        assert_eq!(post_wake(lab, &serve, "job".into()).await?, 202);
        wait_until_ready(lab, &serve).await?;
        assert_eq!(lab.web(&lab.ns).await, 2);
        Ok(())
    });
}

#[test]
fn a_ledger_file_that_is_deleted_or_mended_is_opened_again() {
    with_lab(async |lab| {
        let serve = serve_a_ready_namespace(lab, "500ms").await?;
        let file = lab.ledger_path();
        let has_a_heartbeat = async || {
            let ledger = Ledger::new(Sqlite::open(file.exists().then_some(&file)?).ok()?);
            ledger.heartbeat("dev").await.ok()??.seen
        };
        std::fs::remove_file(&file)?;
        eventually("a new ledger", has_a_heartbeat).await?;
        wait_until_ready(lab, &serve).await?;

        std::fs::rename(lab.scratch.write("damaged", &"no database ".repeat(1000))?, &file)?;
        let url = format!("{}/wake/dev/{}", serve.endpoints.webhook, lab.ns);
        assert_eq!(
            answer(serve.endpoints.http.get(url).bearer_auth(WAKE_TOKEN)).await?.0,
            503
        );
        std::fs::remove_file(&file)?;
        eventually("a new ledger", has_a_heartbeat).await?;
        wait_until_ready(lab, &serve).await
    });
}

#[test]
fn only_a_namespace_that_is_known_to_be_missing_is_not_found() {
    with_lab(async |lab| {
        let serve = lab.serve("", "1h").await?;
        let new = lab.neighbour("new", Some("never")).await?;
        let wake = async |name: &str| {
            let request = serve
                .endpoints
                .http
                .post(format!("{}/wake/dev/{name}", serve.endpoints.webhook));
            answer(request.bearer_auth(WAKE_TOKEN)).await.unwrap().0
        };
        assert_eq!(wake("missing").await, 404);
        lab.proxy.inject(|_| Fault::Status(401));
        assert_eq!(wake(&new).await, 503);
        lab.proxy.heal();
        assert_eq!(wake(&new).await, 202);
        Ok(())
    });
}

//! One contract for both ledgers, and the stored format.

use clusternap_core::ledger::{LedgerError, Row, RowStore};
use clusternap_core::savings::{Grouping, Period};
use clusternap_tests::aws::template::Template;

use crate::lab::*;

fn row(key: &str, body: &str) -> Row {
    Row {
        key: key.into(),
        body: body.into(),
        expires: Some(at("2030-01-01T00:00")),
    }
}

async fn contract(ledger: &Ledger) -> Result<()> {
    let store: &dyn RowStore = &*ledger.0;
    let text = "it's \"quoted\"; DROP TABLE rows; -- é";
    for (partition, key, body) in [
        ("p", "b", "old"),
        ("p", "a", text),
        ("p", "b", "new"),
        ("p", "c", ""),
        ("q", "b", "other"),
    ] {
        store.put(partition, row(key, body)).await?;
    }
    assert_eq!(store.query("p", "a", "b").await?, [row("a", text), row("b", "new")]);
    for _ in 0..2 {
        store.delete("p", "a").await?;
    }
    assert_eq!(store.query("p", " ", "~").await?.len(), 2);

    // More than a page of DynamoDB's, and more than one of its items holds.
    for n in 0..300 {
        store.put("many", row(&format!("{n:03}"), &"x".repeat(4000))).await?;
    }
    assert_eq!(store.query("many", " ", "~").await?.len(), 300);
    let large = row("large", &"workload ".repeat(100_000));
    store.put("p", large.clone()).await?;
    assert_eq!(store.query("p", "large", "large").await?, [large]);

    let minute = |n: i64| at("2027-01-04T12:00") + TimeDelta::minutes(n);
    for (owner, now, wins) in [
        ("a", 0, true),
        ("b", 4, false),
        ("a", 4, true),
        ("b", 8, false),
        ("b", 9, true),
        ("a", 9, false),
    ] {
        assert_eq!(
            store.claim("lock", owner, minute(now), minute(now + 5)).await?,
            wins,
            "{owner} at {now}"
        );
    }
    first_format_opens_whole(ledger).await?;
    prices_and_nodes_open_whole(ledger).await
}

async fn load(ledger: &Ledger, text: &str) -> Result<Value> {
    let fixture: Value = serde_json::from_str(text)?;
    for stored in fixture.list("") {
        ledger
            .0
            .put(stored.text("/pk"), row(stored.text("/sk"), &stored["body"].to_string()))
            .await?;
    }
    Ok(fixture)
}

async fn prices_and_nodes_open_whole(ledger: &Ledger) -> Result<()> {
    load(
        ledger,
        include_str!("../../../../shared/fixtures/ledger-v1-prices.json"),
    )
    .await?;
    let pricing = ledger.recorded_pricing().await?.unwrap();
    let month = Period::parse_month("2027-02").unwrap().0;
    let report = ledger.report(Some("qa"), month, &Grouping::Namespace, &pricing).await?;
    assert_eq!(
        (report.total.saved, report.percent, report.proof[0].cost),
        (4.0, Some(50.0), 32.0)
    );
    assert_eq!((report.no_requests.len(), report.still_up[0].nodes.len()), (1, 1));
    Ok(())
}

async fn first_format_opens_whole(ledger: &Ledger) -> Result<()> {
    let fixture = load(ledger, include_str!("../../../../shared/fixtures/ledger-v1.json")).await?;
    let stored = |partition: &str| {
        json!(
            fixture
                .list("")
                .iter()
                .filter(|it| it.text("/pk").starts_with(partition))
                .map(|it| &it["body"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(json!(ledger.heartbeats().await?), stored("clusters"));
    assert_eq!(json!(ledger.statuses(None).await?), stored("status"));
    assert_eq!(json!([ledger.detail("dev", "shop").await?]), stored("detail"));
    assert_eq!(json!([ledger.advice("dev", "shop").await?]), stored("advice"));
    assert_eq!(
        json!(ledger.history("dev", "shop", at("2027-01-01T00:00")).await?),
        stored("history")
    );
    assert_eq!(
        json!(ledger.requests("dev", at("2027-01-05T07:10")).await?),
        stored("requests")
    );
    assert_eq!(json!(ledger.outbox().await?), stored("outbox"));
    assert!(ledger.was_sent("digest-2027-01-04").await?);
    let month = Period::parse_month("2027-01").unwrap().0;
    let config = Config::parse("prices: {cpuHour: 1, gibHour: 0}", "clusternap.yaml".as_ref(), "test");
    let report = ledger
        .report(None, month.clone(), &Grouping::Cluster, &config.pricing)
        .await?;
    assert_eq!(
        (report.total.saved, report.total.lost, report.nodes["dev"].max),
        (10.0, 5.0, 6)
    );
    assert_eq!(
        ledger
            .overview(month)
            .await?
            .days
            .values()
            .map(|day| day.saved.cpu)
            .sum::<f64>(),
        10.0
    );
    Ok(())
}

#[tokio::test]
async fn sqlite_keeps_the_contract_and_refuses_a_newer_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ledger.sqlite");
    contract(&Ledger::new(Sqlite::open(&path)?)).await?;
    // SQLite's header keeps the user version in bytes 60 to 63.
    let mut bytes = std::fs::read(&path)?;
    bytes[63] = 2;
    std::fs::write(&path, &bytes)?;
    assert!(matches!(Sqlite::open(&path), Err(LedgerError::Newer(_))));
    assert_eq!(std::fs::read(&path)?, bytes);
    Ok(())
}

#[test]
fn dynamodb_keeps_the_contract_and_refuses_a_newer_row() {
    with_lab(async |lab| {
        let moto = lab.moto().await?;
        let template = Template::read(&lab.ns)?;
        let ledger = Ledger::new(moto.ledger(&template).await?);
        let table = template.reference("Ledger");
        contract(&ledger).await?;
        let newer = json!({"TableName": table, "Item": {"pk": {"S": "p"}, "sk": {"S": "z"}, "v": {"N": "2"}}});
        moto.call("dynamodb", "DynamoDB_20120810.PutItem", &newer).await?;
        assert!(matches!(
            ledger.0.put("p", row("z", "")).await,
            Err(LedgerError::Newer(_))
        ));
        assert!(matches!(
            ledger.0.query("p", "z", "z").await,
            Err(LedgerError::Newer(_))
        ));

        let mut command =
            clusternap_tests::process::isolated(clusternap_tests::process::built("clusternap")?, &lab.scratch.path);
        command.envs([
            ("AWS_ENDPOINT_URL", moto.url.as_str()),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
        ]);
        let csv = command
            .args(["savings", "--month", "2027-01", "-o", "csv", "--table", &table])
            .output()
            .await?
            .stdout;
        assert!(String::from_utf8(csv)?.contains("dev/shop,0.3161,"));
        Ok(())
    });
}

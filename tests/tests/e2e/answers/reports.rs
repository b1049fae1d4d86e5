//! A report's rows, its downloads, and what it says of the nodes.

use calamine::Reader;

use super::PRICES;
use crate::lab::*;

async fn savings(lab: &Lab) -> Value {
    lab.ok("savings --from 2027-01-11 --to 2027-01-12 -o json").await.json()
}

fn rounded(value: &Value) -> f64 {
    value.as_f64().unwrap().round()
}

#[test]
fn each_row_has_its_own_rate_on_the_page_and_in_the_downloads() {
    with_lab(async |lab| {
        let ns = &lab.ns;
        lab.schedule(OFFICE).await?;
        lab.add([deployment(ns, "web", 6)]).await?;
        let small = lab.neighbour("small", Some("08:00-14:00 UTC")).await?;
        lab.add_node(&node("a", "big", json!({}))).await?;
        lab.configure(&format!("{LOCAL}{PRICES}"))?;
        let (product, _) = lab.with_ledger(PRICES);
        for time in ["11T08:00", "11T14:00", "11T20:00", "11T21:00", "12T08:00"] {
            product.at(&format!("2027-01-{time}")).finish().await;
        }
        let period = "--from 2027-01-11T08:01:00Z --to 2027-01-12T08:00:00Z";
        let report = lab.ok(&format!("savings {period} -o json")).await.json();
        let rates = |name: &str| {
            let row = named(&report["rows"], &format!("dev/{name}"));
            ["whole", "percent", "percentOfWhole"].map(|field| rounded(&row[field]))
        };
        assert_eq!(
            [rates(ns), rates(&small)],
            [[144.0, 50.0, 38.0], [48.0, 75.0, 19.0]],
            "{report}"
        );
        let table = lab.ok(&format!("savings {period}")).await.out;
        assert!(
            table.lines().any(|line| line.contains(&small) && line.contains("75.")),
            "{table}"
        );

        // Its own ticks would go by the real clock.
        lab.proxy.inject(|_| Fault::Status(403));
        let serve = lab.serve(PRICES, "1h").await?;
        let download = async |ending: &str, by: &str| {
            let response = serve
                .page(&format!("/savings.{ending}?month=2027-01&by={by}"))
                .send()
                .await
                .unwrap();
            let name = response.headers()["content-disposition"].to_str().unwrap().to_string();
            (name, response.bytes().await.unwrap().to_vec())
        };
        let (name, csv) = download("csv", "label:team").await;
        assert!(name.ends_with("clusternap-2027-01-by-label-team.csv\""), "{name}");
        assert!(String::from_utf8(csv)?.lines().last().unwrap().starts_with("total,10"));
        let (name, file) = download("xlsx", "namespace").await;
        assert!(name.ends_with("clusternap-2027-01-by-namespace.xlsx\""), "{name}");
        let mut workbook: calamine::Xlsx<_> = calamine::open_workbook_from_rs(std::io::Cursor::new(file))?;
        assert_eq!(workbook.worksheet_range("Savings")?[(3, 0)], "total");
        let still_up = format!("{:?}", Vec::from_iter(workbook.worksheet_range("Still up")?.rows()));
        assert!(still_up.contains("no autoscaler manages it"), "{still_up}");
        Ok(())
    });
}

#[test]
fn nodes_that_cannot_be_listed_are_not_charged_and_the_report_says_so() {
    with_lab(async |lab| {
        lab.schedule("always").await?;
        lab.add_node(&node("a", "big", json!({}))).await?;
        let (product, _) = lab.with_ledger("");
        product.at("2027-01-11T08:00").tick().await;
        lab.proxy
            .fail(usize::MAX, Fault::Status(403), |call| call.path.contains("/nodes"));
        for time in ["2027-01-11T10:00", "2027-01-12T10:00"] {
            product.at(time).tick().await;
        }
        let report = savings(lab).await;
        let hours = ["nodeHours", "unseenHours"].map(|field| rounded(&report["proof"][0][field]));
        assert_eq!(hours, [2.0, 24.0], "{report}");
        assert!(
            report["warnings"].to_string().contains("could not be listed"),
            "{report}"
        );
        Ok(())
    });
}

#[test]
fn the_nodes_that_are_still_up_are_those_of_last_night_at_todays_prices() {
    with_lab(async |lab| {
        lab.schedule(OFFICE).await?;
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        lab.add_node(&node("a", "big", json!({}))).await?;
        let config =
            |prices: &str| format!("prices: {prices}\nnamespaces: [{{match: {{names: ['*-pr*']}}, idleAfter: 1h}}]");
        let (product, _) = lab.with_ledger(&config("{nodes: {big: 1}}"));
        for time in ["11T20:00", "11T20:31", "12T08:00"] {
            product.at(&format!("2027-01-{time}")).finish().await;
        }
        // By day there are more nodes, and more namespaces sleep, because they are idle.
        lab.add_node(&node("b", "big", json!({}))).await?;
        for name in ["pr1", "pr2"] {
            lab.neighbour(name, None).await?;
        }
        for time in ["09:00", "11:00", "11:02", "12:00"] {
            product.at(&format!("2027-01-12T{time}")).tick().await;
        }
        assert_eq!(lab.web(&format!("{}-pr1", lab.ns)).await, 0);
        lab.configure(&format!("{LOCAL}{}", config("{nodes: {big: 3}, currency: EUR}")))?;
        let night = &savings(lab).await["stillUp"][0];
        assert!(night.text("/at").starts_with("2027-01-11T20:31"), "{night}");
        assert_eq!(
            json!([night["count"], night["hourly"], night["currency"]]),
            json!([1, 3.0, "EUR"])
        );
        Ok(())
    });
}

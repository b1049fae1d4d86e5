//! `savings`, from either ledger.

use clusternap_core::ledger::{Book, Dynamo, Sqlite};
use clusternap_core::model::time::in_utc;
use clusternap_core::savings::{Money, Period, Report};

use crate::args::{DEFAULT_LEDGER, Format, SavingsArgs};
use crate::output::{self, BOLD, DIM, paint, plain};
use crate::session::{CommandError, CommandResult, Session};

pub async fn show(session: &Session, args: &SavingsArgs) -> CommandResult {
    session.require_valid_config()?;
    let book = match (&args.ledger, &args.table) {
        (None, Some(table)) => Book::new(Dynamo::new(session.aws.clone(), table)),
        (path, _) => {
            let path = path.clone().unwrap_or(DEFAULT_LEDGER.into());
            if !path.exists() {
                return Err(CommandError::Usage(format!(
                    "there is no ledger at {}; name the file of `serve` with --ledger, or a stack's table with --table",
                    path.display()
                )));
            }
            Book::new(Sqlite::open(&path).map_err(|error| CommandError::Failed(error.to_string()))?)
        }
    };
    let now = session.clock.now();
    let range = args.since.map_or_else(
        || args.month.clone().unwrap_or(Period::month_of(now.date_naive())).0,
        |length| now - length..now,
    );
    let report = book
        .savings(session.only.as_deref(), range, &args.by, &session.config.prices)
        .await
        .map_err(|error| CommandError::Failed(error.to_string()))?;
    match session.format {
        Format::Json => output::json(&report),
        Format::Csv => output::print(&plain(
            report.csv().map_err(|error| CommandError::Failed(error.to_string()))?,
        )),
        Format::Table => describe(&report),
    }
    Ok(true)
}

fn describe(report: &Report) {
    output::line(format!(
        "Estimated savings in {}, from {} to {}\n",
        plain(&report.currency),
        in_utc(report.from),
        in_utc(report.to)
    ));
    let row = |name: String, money: &Money| {
        let figures = [money.saved, money.lost, money.projected].map(|value| format!("{value:>9.2}"));
        [name]
            .into_iter()
            .chain(figures)
            .chain([plain(money.causes(&report.currency))])
            .collect()
    };
    let rows = report
        .rows
        .iter()
        .map(|line| row(plain(&line.name), &line.money))
        .chain([row(paint(BOLD, "total"), &report.total)]);
    output::table(&["NAME", "    SAVED", "     LOST", "PROJECTED", "LOST TO"], rows);
    output::line("");
    report
        .nodes
        .iter()
        .for_each(|(cluster, nodes)| output::line(plain(format!("Nodes in {cluster}: {nodes}"))));
    report
        .no_requests
        .iter()
        .for_each(|name| output::line(plain(format!("Not counted, because it has no requests: {name}"))));
    output::line(paint(DIM, report.method));
}

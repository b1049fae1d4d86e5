//! A report as a table of cells, and as CSV.

use chrono::SecondsFormat;

use super::reports::{Line, Report};
use crate::model::Time;

pub(crate) const COLUMNS: [&str; 16] = [
    "name",
    "estimated_saved",
    "lost",
    "projected",
    "cpu_hours",
    "gib_hours",
    "gpu_hours",
    "lost_by",
    "currency",
    "from",
    "to",
    "percent_of_whole",
    "prices",
    "cost_with_no_sleep",
    "percent_saved",
    "percent_projected",
];

/// One cell of an exported report.
pub(crate) enum Cell {
    Text(String),
    Number(f64),
}

pub(crate) fn text(text: impl ToString) -> Cell {
    Cell::Text(text.to_string())
}

pub(super) fn instant(time: Time) -> Cell {
    text(time.to_rfc3339_opts(SecondsFormat::Secs, true))
}

impl Report {
    pub(crate) fn cells(&self, line: &Line) -> Vec<Cell> {
        let Line {
            name,
            money,
            saved_hours,
            ..
        } = line;
        let if_known = |number: Option<f64>| number.map_or(text(""), Cell::Number);
        let mut cells = vec![text(name)];
        cells.extend(
            [
                money.saved,
                money.lost,
                money.projected,
                saved_hours.cpu,
                saved_hours.gib,
                saved_hours.gpu,
            ]
            .map(Cell::Number),
        );
        cells.extend([
            text(money.causes(&self.currency)),
            text(&self.currency),
            instant(self.from),
            instant(self.to),
            if_known(line.percent_of_whole),
            text([&self.prices[..], &self.warnings].concat().join("; ")),
        ]);
        cells.extend([line.whole, line.percent, line.projected_percent].map(if_known));
        cells
    }

    /// The report's rows as CSV.
    pub fn csv(&self) -> Result<String, csv::Error> {
        csv(&COLUMNS, self.rows.iter().map(|line| self.cells(line)))
    }

    /// The same with a last row for the total, for a person who opens it in a spreadsheet.
    pub fn csv_with_total(&self) -> Result<String, csv::Error> {
        csv(&COLUMNS, self.cells_with_total())
    }

    pub(crate) fn cells_with_total(&self) -> impl Iterator<Item = Vec<Cell>> {
        let rows = self.rows.iter().map(|line| self.cells(line));
        rows.chain([self.cells(&self.total_line())])
    }
}

/// A table as CSV.
pub(crate) fn csv(columns: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Result<String, csv::Error> {
    let field = |cell: Cell| match cell {
        // A spreadsheet would run a cell that starts like a formula.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Cell::Text(text) => text,
        Cell::Number(number) => format!("{number:.4}"),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(columns)?;
    for cells in rows {
        writer.write_record(cells.into_iter().map(field))?;
    }
    writer.flush()?;
    Ok(String::from_utf8_lossy(writer.get_ref()).into_owned())
}

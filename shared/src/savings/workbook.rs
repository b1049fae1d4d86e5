//! A report as a workbook.

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::export::{COLUMNS, Cell, instant, text};
use super::nodes::NodeReport;
use super::proof::Proof;
use super::reports::Report;

const PROOF_COLUMNS: [&str; 7] = [
    "cluster",
    "node_hours",
    "cost",
    "working_node_hours",
    "working_cost",
    "saved",
    "percent",
];

const STILL_UP_COLUMNS: [&str; 8] = [
    "cluster", "at", "node", "type", "group", "hourly", "currency", "held_by",
];

impl Report {
    /// An `.xlsx` file. Unlike a CSV, it tells a spreadsheet that a label such as `0042` is text.
    pub fn workbook(&self) -> Result<Vec<u8>, XlsxError> {
        let mut workbook = Workbook::new();
        fill(workbook.add_worksheet(), "Savings", &COLUMNS, self.cells_with_total())?;
        fill(
            workbook.add_worksheet(),
            "Nodes",
            &PROOF_COLUMNS,
            self.proof.iter().map(proof_cells),
        )?;
        fill(
            workbook.add_worksheet(),
            "Still up",
            &STILL_UP_COLUMNS,
            self.still_up.iter().flat_map(still_up_rows),
        )?;
        fill(
            workbook.add_worksheet(),
            "Method",
            &["topic", "note"],
            self.notes().into_iter(),
        )?;
        workbook.save_to_buffer()
    }

    fn notes(&self) -> Vec<Vec<Cell>> {
        let mut notes = vec![
            vec![text("Estimate"), text(&self.method)],
            vec![text("Share"), text(self.share())],
            vec![text("Nodes"), text(&self.proof_method)],
        ];
        notes.extend(self.prices.iter().map(|line| vec![text("Prices"), text(line)]));
        notes.extend(self.warnings.iter().map(|line| vec![text("Warning"), text(line)]));
        notes.extend(
            self.no_requests
                .iter()
                .map(|name| vec![text("No requests"), text(name)]),
        );
        notes
    }
}

fn proof_cells(proof: &Proof) -> Vec<Cell> {
    let figures = [
        proof.node_hours,
        proof.cost,
        proof.working_node_hours,
        proof.working_cost,
        proof.saved,
        proof.percent,
    ];
    std::iter::once(text(&proof.cluster))
        .chain(figures.map(Cell::Number))
        .collect()
}

fn still_up_rows(node_report: &NodeReport) -> impl Iterator<Item = Vec<Cell>> {
    node_report.nodes.iter().map(|node| {
        let holds: Vec<&str> = node.holds.iter().map(|hold| hold.message.as_str()).collect();
        vec![
            text(&node_report.cluster),
            instant(node_report.at),
            text(&node.name),
            text(node.kind()),
            text(node.group.as_deref().unwrap_or_default()),
            Cell::Number(node.hourly),
            text(&node_report.currency),
            text(holds.join("; ")),
        ]
    })
}

fn fill(
    sheet: &mut Worksheet,
    name: &str,
    columns: &[&str],
    rows: impl Iterator<Item = Vec<Cell>>,
) -> Result<(), XlsxError> {
    let as_text = Format::new().set_num_format("@");
    let as_figure = Format::new().set_num_format("#,##0.00");
    sheet.set_name(name)?.set_freeze_panes(1, 0)?;
    sheet.write_row_with_format(0, 0, columns.iter().copied(), &Format::new().set_bold())?;
    for (row, cells) in (1..).zip(rows) {
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Text(text) => sheet.write_string_with_format(row, column, text, &as_text)?,
                Cell::Number(number) => sheet.write_number_with_format(row, column, number, &as_figure)?,
            };
        }
    }
    sheet.autofit();
    Ok(())
}

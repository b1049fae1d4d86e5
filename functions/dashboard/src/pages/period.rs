//! The period and the grouping that a reader has chosen for the savings.

use axum::http::StatusCode;
use chrono::TimeDelta;
use clusternap_core::model::Invalid;
use clusternap_core::savings::{Period, Report};
use serde::Deserialize;

use crate::errors::ErrorPage;
use crate::site::Site;

/// A form sends what was left blank as empty text.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Choice {
    pub month: String,
    pub from: String,
    pub to: String,
    pub by: String,
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

impl Choice {
    /// Dates outrank the month.
    pub(crate) fn has_dates(&self) -> bool {
        given(&self.from).or(given(&self.to)).is_some()
    }

    /// What the rows stand for, as `--by` takes it.
    pub(crate) fn grouping(&self) -> &str {
        given(&self.by).unwrap_or("namespace")
    }

    pub(crate) async fn report(&self, site: &Site) -> Result<Report, ErrorPage> {
        let bad = |cause: Invalid| ErrorPage(StatusCode::BAD_REQUEST, cause.to_string());
        let now = site.intake.clock.now();
        let period = Period::chosen(given(&self.month), given(&self.from), given(&self.to), now);
        let by = self.grouping().parse().map_err(bad)?;
        Ok(site.intake.savings(period.map_err(bad)?.0, &by).await?)
    }

    /// The report's period, in one of two `strftime` formats.
    pub(crate) fn name(&self, report: &Report, month: &str, day: &str, between: &str) -> String {
        if !self.has_dates() {
            return report.from.format(month).to_string();
        }
        let last = report.to - TimeDelta::milliseconds(1);
        format!("{}{between}{}", report.from.format(day), last.format(day))
    }
}

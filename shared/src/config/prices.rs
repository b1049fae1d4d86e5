//! `prices`: what nodes and requests cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file;
use crate::model::Invalid;
use crate::model::fields::scalar;
use crate::model::node::rate::{Rate, Source};

pub(crate) const AWS_CURRENCY: &str = "USD";

/// The hourly rates by which requests are priced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Prices {
    /// The price of one core for an hour.
    pub cpu_hour: f64,
    /// The price of one GiB of memory for an hour.
    pub gib_hour: f64,
    /// The price of one GPU for an hour.
    pub gpu_hour: f64,
    /// The currency of all three.
    pub currency: String,
}

impl Default for Prices {
    /// OpenCost's on-demand defaults.
    fn default() -> Self {
        Self {
            cpu_hour: 0.031_611,
            gib_hour: 0.004_237,
            gpu_hour: 0.95,
            currency: AWS_CURRENCY.into(),
        }
    }
}

/// How one cluster is priced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tariff {
    pub(crate) rates: Prices,
    /// The file sets rates or a currency, so AWS is not asked.
    pub(crate) has_own_rates: bool,
    /// Hourly, by instance type in lower case.
    pub nodes: BTreeMap<String, f64>,
    /// From 0 to 1.
    pub discount: f64,
}

/// The prices of every cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pricing {
    /// For the clusters that have no prices of their own.
    pub shared: Tariff,
    /// The prices of single clusters, by name.
    pub clusters: BTreeMap<String, Tariff>,
    /// Why these are not the prices of the configuration at hand.
    #[serde(skip)]
    pub caveat: Option<String>,
}

impl Pricing {
    /// The prices that apply to this cluster.
    pub fn of(&self, cluster: &str) -> &Tariff {
        self.clusters.get(cluster).unwrap_or(&self.shared)
    }

    /// The currency, which all clusters share.
    pub fn currency(&self) -> &str {
        &self.shared.rates.currency
    }

    pub(super) fn build(raw: &file::Prices) -> Result<Self, Invalid> {
        let mut pricing = Self {
            shared: Tariff::default().with(raw)?,
            ..Self::default()
        };
        for (name, own) in &raw.clusters {
            pricing.add_cluster(name, own)?;
        }
        Ok(pricing)
    }

    pub(super) fn add_cluster(&mut self, name: &str, raw: &file::Prices) -> Result<(), Invalid> {
        let tariff = self.shared.clone().with(raw)?;
        if !raw.clusters.is_empty() {
            return Err(format!("the prices of `{name}` cannot have `clusters` of their own").into());
        }
        if !tariff.rates.currency.eq_ignore_ascii_case(self.currency()) {
            return Err(format!(
                "`{name}` cannot have a currency of its own, because clusters are added up; set it once, under `prices`"
            )
            .into());
        }
        match self.clusters.insert(name.into(), tariff) {
            Some(_) => Err(format!("`{name}` has prices both here and under `prices.clusters`; keep one").into()),
            None => Ok(()),
        }
    }
}

impl Tariff {
    fn with(mut self, raw: &file::Prices) -> Result<Self, Invalid> {
        let rates = [raw.cpu_hour, raw.gib_hour, raw.gpu_hour];
        if rates
            .iter()
            .flatten()
            .chain(raw.nodes.values())
            .any(|price| !(0.0..1e9).contains(price))
        {
            return Err("a price must be a number from 0 up".into());
        }
        self.rates = Prices {
            cpu_hour: raw.cpu_hour.unwrap_or(self.rates.cpu_hour),
            gib_hour: raw.gib_hour.unwrap_or(self.rates.gib_hour),
            gpu_hour: raw.gpu_hour.unwrap_or(self.rates.gpu_hour),
            currency: raw.currency.clone().unwrap_or(self.rates.currency),
        };
        self.has_own_rates |=
            rates.iter().any(Option::is_some) || !self.rates.currency.eq_ignore_ascii_case(AWS_CURRENCY);
        self.nodes.extend(
            raw.nodes
                .iter()
                .map(|(name, price)| (name.trim().to_lowercase(), *price)),
        );
        if let Some(written) = &raw.discount {
            self.discount = discount(written)?;
        }
        Ok(self)
    }

    /// Whether a stored rate still counts. One that this file could not have given does not.
    pub(crate) fn accepts(&self, rate: &Rate) -> bool {
        let is_from_aws = rate
            .sources
            .iter()
            .any(|it| matches!(it, Source::AwsOnDemand | Source::AwsSpot));
        let has_only_rates = self.has_own_rates && (is_from_aws || self.nodes.is_empty());
        rate.currency.eq_ignore_ascii_case(&self.rates.currency) && !has_only_rates
    }

    /// What is paid for requests on nodes of this rate.
    pub fn prices_at(&self, rate: Option<&Rate>) -> Prices {
        let [cpu_hour, gib_hour, gpu_hour] = match rate {
            Some(rate) if self.accepts(rate) => [rate.cpu_hour, rate.gib_hour, rate.gpu_hour],
            Some(rate) if rate.is_database => [0.0; 3],
            _ => [self.rates.cpu_hour, self.rates.gib_hour, self.rates.gpu_hour],
        }
        .map(|price| self.discounted(price));
        Prices {
            cpu_hour,
            gib_hour,
            gpu_hour,
            currency: self.rates.currency.clone(),
        }
    }

    /// The price that the file gives to a node of this instance type.
    pub(crate) fn price_of_type(&self, instance_type: Option<&String>) -> Option<f64> {
        self.nodes.get(&instance_type?.to_lowercase()).copied()
    }

    pub(crate) fn discounted(&self, price: f64) -> f64 {
        price * (1.0 - self.discount)
    }
}

/// `20%`, `0.2` and `20` are all a fifth.
fn discount(written: &Value) -> Result<f64, Invalid> {
    let text = scalar(written).unwrap_or_default();
    let (number, is_percent) = match text.trim().strip_suffix('%') {
        Some(number) => (number.trim(), true),
        None => (text.trim(), false),
    };
    match number.parse::<f64>() {
        Ok(1.0) if !is_percent => Err("a `discount` of 1 is ambiguous; write 1% or 100%".into()),
        Ok(fraction @ 0.0..1.0) if !is_percent => Ok(fraction),
        Ok(percent @ 0.0..=100.0) => Ok(percent / 100.0),
        _ => Err(format!("`{text}` is not a discount; write it like 20%, from 0% to 100%").into()),
    }
}

//! Says which prices a figure used.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Prices, Pricing, Tariff};
use crate::model::node::rate::{Rate, Source};
use crate::model::text::some_of;

/// The sources that each cluster's figures have drawn on.
#[derive(Default)]
pub(crate) struct Basis(BTreeMap<String, BTreeSet<Source>>);

impl Basis {
    /// Returns the prices to use, and remembers where they came from.
    pub(crate) fn prices(&mut self, pricing: &Pricing, cluster: &str, rate: Option<&Rate>) -> Prices {
        let tariff = pricing.of(cluster);
        let sources = self.0.entry(cluster.into()).or_default();
        match rate.filter(|rate| tariff.accepts(rate)) {
            Some(rate) => sources.extend(&rate.sources),
            None if rate.is_some_and(|rate| rate.is_database) => {}
            None => sources.extend([Source::Rates]),
        }
        tariff.prices_at(rate)
    }

    /// A line for each way of pricing, with its clusters if there are several.
    pub(crate) fn lines(&self, pricing: &Pricing) -> Vec<String> {
        let mut clusters: BTreeMap<String, Vec<&String>> = BTreeMap::new();
        for (cluster, sources) in &self.0 {
            clusters
                .entry(describe(pricing.of(cluster), sources))
                .or_default()
                .push(cluster);
        }
        match clusters.len() {
            0 => vec![describe(&pricing.shared, &BTreeSet::new())],
            1 => clusters.into_keys().collect(),
            _ => clusters
                .iter()
                .map(|(words, names)| format!("{}: {words}", some_of(names.iter())))
                .collect(),
        }
    }
}

pub(crate) fn describe(tariff: &Tariff, sources: &BTreeSet<Source>) -> String {
    let Prices {
        cpu_hour,
        gib_hour,
        gpu_hour,
        currency,
    } = &tariff.rates;
    let whose = if tariff.has_own_rates {
        "the configured"
    } else {
        "the default"
    };
    let rates =
        format!("{whose} rates of {cpu_hour} a core, {gib_hour} a GiB and {gpu_hour} a GPU, in {currency} an hour");
    let words = |source: &Source| match source {
        Source::AwsOnDemand => "AWS's on-demand list prices",
        Source::AwsSpot => "AWS's spot prices",
        Source::NodePrices => "the node prices in the configuration",
        Source::Rates => &rates,
    };
    let mut text = if sources.is_empty() {
        rates.clone()
    } else {
        sources.iter().map(words).collect::<Vec<_>>().join(", and ")
    };
    if tariff.discount > 0.0 {
        text += &format!(", less a discount of {}%", (tariff.discount * 1e4).round() / 100.0);
    }
    text
}

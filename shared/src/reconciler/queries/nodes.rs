//! Reads what a cluster's nodes cost, and what keeps them up.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::error::QueryError;
use crate::model::asset::Server;
use crate::model::node::{Node, Offer, Quote, Quotes};
use crate::reconciler::observe::reader::Reader;
use crate::reconciler::pass::Pass;
use crate::savings::nodes::pricing::Market;
use crate::savings::nodes::{self, Depth, NodeInventory, NodeReport};

pub(crate) fn market<'a>(pass: &'a Pass<'_>, quotes: &'a Quotes) -> Market<'a> {
    Market {
        tariff: pass.env.config.pricing.of(&pass.cluster.name),
        region: pass.cluster.eks().map(|eks| eks.region.as_str()),
        quotes,
    }
}

/// `known`, with a fresh quote for each of these nodes and servers. AWS is asked only for those that it lacks.
pub(crate) async fn quotes_for(pass: &Pass<'_>, nodes: &[Node], servers: &[&Server], known: &Quotes) -> Quotes {
    let now = pass.now();
    let mut offers: BTreeSet<Offer> = nodes
        .iter()
        .filter_map(|node| market(pass, known).offer(node))
        .collect();
    offers.extend(
        servers
            .iter()
            .filter_map(|server| market(pass, known).database_offer(server)),
    );
    let quote = async |offer: &Offer| {
        let before = known.get(&offer.key());
        if let Some(quote) = before.filter(|quote| quote.is_fresh(now)) {
            return (offer.key(), quote.clone());
        }
        let answer = pass
            .env
            .connector
            .cloud
            .price(pass.cluster.eks(), offer, pass.env.clock.now())
            .await;
        let price = answer.clone().unwrap_or(before.and_then(|quote| quote.price));
        (
            offer.key(),
            Quote {
                asked: now,
                price,
                failure: answer.err().map(|error| error.to_string()),
            },
        )
    };
    // A kind of node that went away for the night is back in the morning.
    let mut quotes = known.clone();
    quotes.retain(|_, quote| quote.is_fresh(now));
    quotes.extend(join_all(offers.iter().map(quote)).await);
    quotes
}

/// Fails only when the pods cannot be read. The rest needs rights that an older role lacks.
async fn read_inventory(reader: &Reader<'_>, nodes: Vec<Node>) -> Result<NodeInventory, QueryError> {
    let api = &reader.pass.api;
    let pools = async { api.pools(reader.groups().await.map_err(Clone::clone)?).await };
    let (pods, budgets, pools, autoscaled) =
        futures::join!(api.placed_pods(), api.budgets(), pools, api.autoscaled_groups());
    let mut warnings = Vec::new();
    for (what, error) in [
        ("disruption budgets", budgets.as_ref().err()),
        ("NodePools", pools.as_ref().err()),
        ("Cluster Autoscaler's status", autoscaled.as_ref().err()),
    ] {
        warnings.extend(error.map(|error| format!("cannot read {what}: {error}")));
    }
    Ok(NodeInventory {
        nodes,
        pods: pods.map_err(|error| QueryError::Unlisted("the pods".into(), error.to_string()))?,
        budgets: budgets.unwrap_or_default(),
        pools: pools.unwrap_or_default(),
        autoscaled: autoscaled.unwrap_or_default(),
        minimums: Default::default(),
        warnings,
    })
}

pub(crate) async fn node_report(
    reader: &Reader<'_>,
    nodes: Vec<Node>,
    quotes: &Quotes,
    depth: Depth,
) -> Result<NodeReport, QueryError> {
    let pass = reader.pass;
    let mut inventory = if nodes.is_empty() {
        NodeInventory::default()
    } else {
        read_inventory(reader, nodes).await?
    };
    if let Some(eks) = pass.cluster.eks() {
        let managed = inventory.nodes.iter().filter(|node| node.is_managed);
        let groups: BTreeSet<String> = managed.filter_map(|node| node.group.clone()).collect();
        let access = &pass.env.connector.cloud;
        let minimums = join_all(
            groups
                .iter()
                .map(|group| access.node_group(eks, group, pass.env.clock.now())),
        )
        .await;
        for (group, minimum) in groups.into_iter().zip(minimums) {
            match minimum {
                Ok(found) => inventory.minimums.extend(found.map(|it| (group, it.sizes.min))),
                Err(cause) => inventory
                    .warnings
                    .push(format!("cannot read the minimum of the group {group}: {cause}")),
            }
        }
    }
    Ok(nodes::explain(
        &pass.cluster.name,
        &inventory,
        &market(pass, quotes),
        depth,
        pass.now(),
    ))
}

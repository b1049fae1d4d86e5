//! The overview's list of namespaces, with its filters.

use std::collections::{BTreeSet, HashMap, HashSet};

use clusternap_core::model::Invalid;
use clusternap_core::model::command::TrackedCommand;
use clusternap_core::model::command::selector::Selector;
use clusternap_core::model::status::{Heartbeat, Summary};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::paging::Page;
use crate::layout::{badges, filter_by, link_to, next_change};
use crate::offers::Offers;
use crate::view::{View, prose};
use crate::{control, problems};

const WITH_A_PROBLEM: &str = "with a problem";

/// The query that filters and pages the overview.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    cluster: String,
    state: String,
    name: String,
    /// A label selector.
    labels: String,
    /// Not empty for only the visitor's own namespaces.
    mine: String,
    page: String,
}

impl Filter {
    fn selector(&self) -> Result<Option<Selector>, Invalid> {
        Some(self.labels.trim())
            .filter(|text| !text.is_empty())
            .map(str::parse)
            .transpose()
    }

    /// A namespace to which the visitor has just given a command stays in the list, though its state has changed.
    fn admits(&self, summary: &Summary, offers: &Offers<'_>, was_just_changed: bool) -> bool {
        let has_state = match self.state.as_str() {
            WITH_A_PROBLEM => !problems::of_namespace(summary).is_empty(),
            state => ["", &summary.state.to_string()].contains(&state),
        };
        let is_theirs = self.mine.is_empty() || offers.is_theirs(summary);
        (was_just_changed || (has_state && is_theirs))
            && ["", &summary.cluster].contains(&self.cluster.as_str())
            && summary.name.contains(&self.name.trim().to_lowercase())
    }

    fn address_of(&self, page: usize) -> String {
        format!(
            "/?{}#namespaces",
            serde_urlencoded::to_string(Self {
                page: page.to_string(),
                ..self.clone()
            })
            .unwrap_or_default()
        )
    }
}

pub(super) fn namespaces(
    view: &View<'_>,
    filter: &Filter,
    all: &[&Summary],
    heartbeats: &[Heartbeat],
    offers: &Offers<'_>,
    requests: &HashMap<&str, Vec<TrackedCommand>>,
) -> Markup {
    let mut just_changed = HashSet::new();
    for (cluster, requests) in requests {
        let commands = requests.iter().map(|it| &it.command);
        let own = commands.filter(|it| it.by == view.visitor.holder() && view.now - it.issued < control::SHOWN_FOR);
        just_changed.extend(own.filter_map(|it| Some((*cluster, it.kind.namespace()?))));
    }
    let selector = filter.selector();
    let is_shown = |it: &&Summary| {
        let has_labels = selector
            .iter()
            .flatten()
            .all(|selector| selector.matches(&it.metadata.labels));
        has_labels
            && filter.admits(
                it,
                offers,
                just_changed.contains(&(it.cluster.as_str(), it.name.as_str())),
            )
    };
    let mut matching: Vec<&Summary> = all.iter().copied().filter(is_shown).collect();
    // Previews come and go by the hundred, so they follow the namespaces that people look for.
    matching.sort_by_key(|summary| summary.idle_after.is_some());
    let page = Page::of(&matching, &filter.page);
    let fresh: BTreeSet<&String> = heartbeats
        .iter()
        .filter(|it| !it.is_stale(view.now))
        .map(|it| &it.cluster)
        .collect();
    html! {
        section #namespaces .card {
            header {
                h2 { "Namespaces " span.muted { (matching.len()) } }
                form.filters action="/#namespaces" {
                    (filter_by("Cluster", "cluster", &filter.cluster, heartbeats.iter().map(|it| it.cluster.as_str())))
                    (filter_by("State", "state", &filter.state, ["awake", "asleep", "waking", WITH_A_PROBLEM]))
                    label { "Name" input type="search" name="name" value=(filter.name); }
                    label { "Labels" input type="search" name="labels" value=(filter.labels) placeholder="team=shop"; }
                    label { input type="checkbox" name="mine" checked[!filter.mine.is_empty()]; "Mine" }
                    button { "Filter" }
                }
            }
            @if let Err(cause) = &selector { p #slip .banner.caution role="alert" { "The labels are left out of the filter: " (prose(&cause.to_string())) } }
            @if page.items.is_empty() { p.muted { "No namespace matches. " a href="/" { "Show all" } } } @else {
                table.stacking {
                    thead { tr { th { "Namespace" } th { "State" } th { "Next change" } th { "Schedule" } th { span.hidden { "Action" } } } }
                    tbody {
                        @for summary in page.items {
                            @let requests = requests.get(summary.cluster.as_str()).map_or(&[][..], Vec::as_slice);
                            tr data-key=(link_to(summary)) {
                                th scope="row" { a href=(link_to(summary)) { (summary.name) } " " span.muted { (summary.cluster) } }
                                td.badges { (badges(summary, !fresh.contains(&summary.cluster))) }
                                td.short { (next_change(view, summary)) }
                                td.muted.wide { (view.sentence(summary.schedule.as_ref().map_or(summary.reason.sentence(), Into::into))) }
                                td.action { (control::render(view, summary, &offers.of(summary), requests)) }
                            }
                        }
                    }
                }
            }
            (page.links("More namespaces", |number| filter.address_of(number)))
        }
    }
}

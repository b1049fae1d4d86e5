//! What `--fix` and `--diff` say of their edits.

use std::collections::BTreeSet;

use clusternap_core::model::text::{count, some_of};

use super::places::grouped;
use crate::output::plain;
use crate::repository::Edit;

/// With more edits than this, a short report gives one line to those with the same outcome.
const MOST_LINES: usize = 6;

pub(crate) fn describe(edits: &[Edit], were_written: bool, is_detailed: bool) -> Vec<String> {
    let mut groups = match is_detailed || edits.len() <= MOST_LINES {
        true => edits.iter().map(|edit| vec![edit]).collect(),
        false => grouped(edits, |edit| &edit.refusal),
    };
    groups.sort_by_key(|alike| alike.iter().any(|edit| edit.refusal.is_some()));
    let rest = groups
        .split_off(if is_detailed {
            groups.len()
        } else {
            groups.len().min(MOST_LINES)
        })
        .concat();
    let mut lines = Vec::from_iter(edits.first().map(|_| String::new()));
    lines.extend(groups.iter().map(|alike| plain(outcome(alike, were_written))));
    if !rest.is_empty() {
        lines.push(format!(
            "Did not edit {}; --verbose says why.",
            count(rest.len(), "more object")
        ));
    }
    lines
}

/// One line for edits that were all made, or all refused for one reason.
pub(crate) fn outcome(alike: &[&Edit], were_written: bool) -> String {
    let fixes = || alike.iter().flat_map(|edit| &edit.fixes).map(|(_, fix)| fix);
    let objects: BTreeSet<&str> = fixes().map(|fix| fix.object.as_str()).collect();
    let places: BTreeSet<String> = alike.iter().map(|edit| edit.place.to_string()).collect();
    let object = objects
        .first()
        .filter(|_| objects.len() == 1)
        .map_or(count(objects.len(), "object"), |it| it.to_string());
    let what = format!(
        "{object} ({}) for {}",
        some_of(places.iter()),
        count(fixes().count(), "workload")
    );
    match alike.first().and_then(|edit| edit.refusal.as_ref()) {
        Some(why) => format!("Did not edit {what}: {why}. --verbose shows what you can do by hand."),
        None if were_written => {
            let mut effects: Vec<&str> = fixes().map(|fix| fix.side_effect.as_str()).collect();
            effects.sort_unstable();
            effects.dedup();
            let more = if effects.len() > 2 {
                " The other edits have effects of the same kind."
            } else {
                ""
            };
            format!("Edited {what}. {}{more}", effects[..effects.len().min(2)].join(" "))
        }
        None => format!("Would edit {what}."),
    }
}

//! `doctor` for a person to read: the verdicts, then each fix once, under the workloads that need it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use clusternap_core::gitops::Snippet;
use clusternap_core::model::status::advice::{Fix, Verdict};
use clusternap_core::model::text::count;

use crate::output::{self, BOLD, DIM, paint, plain, state};
use crate::repository::{Edit, Judged, NOT_CHECKED, Place, Verdicts};

pub(crate) fn report(all: &[Verdicts], edits: &[Edit], were_written: bool) -> String {
    let mut lines = Vec::new();
    for verdicts in all {
        if all.len() > 1 {
            lines.push(format!("\n{}", paint(BOLD, format!("Cluster {}", verdicts.cluster))));
        }
        describe(verdicts, &mut lines);
    }
    lines.extend(edits.iter().map(|edit| plain(outcome(edit, were_written))));
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// In the order in which each key first comes up.
fn grouped<T, K: Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut numbers = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let number = *numbers.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(numbers.len(), Vec::new);
        groups[number].push(item);
    }
    groups
}

fn describe(verdicts: &Verdicts, lines: &mut Vec<String>) {
    let rows = verdicts.workloads.iter().map(|it| &it.advice).map(|it| {
        vec![
            plain(&it.namespace),
            plain(&it.id),
            state(it.verdict),
            plain(it.managed_by.as_deref().unwrap_or("-")),
        ]
    });
    lines.extend(output::table_text(
        &["NAMESPACE", "WORKLOAD", "VERDICT", "DEPLOYED BY"],
        rows,
    ));

    let mut shown = HashSet::new();
    let troubled = verdicts
        .workloads
        .iter()
        .filter(|it| it.advice.verdict != Verdict::Holds);
    for group in grouped(troubled, |it| {
        it.advice.fixes.first().map(|fix| (&fix.object, it.place_of(fix)))
    }) {
        lines.push(String::new());
        for advice in group.iter().map(|it| &it.advice) {
            let name = paint(BOLD, format!("{} {}", advice.namespace, advice.id).trim());
            lines.push(format!("{name} {}: {}", state(advice.verdict), plain(&advice.reason)));
        }
        let first = group.iter().filter_map(|it| Some((*it, it.advice.fixes.first()?)));
        lines.extend(offer("Fix:", first.collect(), &mut shown));
        let others = group
            .iter()
            .flat_map(|it| it.advice.fixes.iter().skip(1).map(|fix| (*it, fix)));
        for alike in grouped(others, |(_, fix)| &fix.title) {
            lines.extend(offer("Or: ", alike, &mut shown));
        }
    }
    for noted in &verdicts.findings {
        let finding = &noted.finding;
        let severity = state(format!("{:?}", finding.severity).to_lowercase());
        let place = noted.place.as_ref().map(|place| paint(DIM, format!(" ({place})")));
        lines.push(format!(
            "\n{severity} {}: {}{}",
            finding.code,
            plain(&finding.message),
            place.unwrap_or_default()
        ));
    }
    lines.push(format!("\n{}", summary(verdicts)));
}

/// One snippet for each object that the fixes go into.
fn offer(lead: &str, fixes: Vec<(&Judged, &Fix)>, shown: &mut HashSet<String>) -> Option<String> {
    let titles: BTreeSet<&str> = fixes.iter().map(|(_, fix)| fix.title.as_str()).collect();
    let effects: BTreeSet<String> = fixes
        .iter()
        .map(|(_, fix)| format!("Then: {}. {}", fix.then, fix.side_effect))
        .collect();
    let objects = grouped(fixes, |(judged, fix)| (&fix.object, judged.place_of(fix)));
    let target = match objects.as_slice() {
        [] => return None,
        [only] => only.first()?.1.object.clone(),
        several => count(several.len(), "manifest"),
    };
    let heading = format!(
        "  {lead} {}, in {}",
        plain(Vec::from_iter(titles).join("; ")),
        plain(target)
    );
    let of_object = |fixes: &Vec<(&Judged, &Fix)>| {
        let place = fixes.first().and_then(|(judged, fix)| judged.place_of(fix));
        snippet(place, &Vec::from_iter(fixes.iter().map(|(_, fix)| *fix)))
    };
    let yaml = Vec::from_iter(objects.iter().map(of_object)).join("---\n");
    // A fix in a shared object, such as Argo CD's settings, is the same for every Application.
    if !shown.insert(yaml.clone()) {
        return Some(format!("{heading} (shown above)"));
    }
    let yaml: String = yaml.lines().map(|line| format!("      {}\n", plain(line))).collect();
    let effects: String = effects
        .iter()
        .map(|effect| format!("\n      {}", paint(DIM, effect)))
        .collect();
    Some(format!("{heading}\n\n{yaml}{effects}"))
}

/// The fixes to one object as one piece of YAML, under the name of its file.
pub(crate) fn snippet(place: Option<&Place>, fixes: &[&Fix]) -> String {
    let snippets: Vec<Snippet> = fixes.iter().filter_map(|fix| Snippet::parse(&fix.yaml)).collect();
    let file = place.map(|place| format!("# {}\n", plain(place)));
    file.unwrap_or_default() + &Snippet::join(&snippets).map(|it| it.yaml()).unwrap_or_default()
}

pub(crate) fn summary(verdicts: &Verdicts) -> String {
    let with = |verdict: Verdict| {
        verdicts
            .workloads
            .iter()
            .filter(|it| it.advice.verdict == verdict)
            .count()
    };
    let releases = verdicts
        .workloads
        .iter()
        .filter(|it| it.advice.id.kind == "HelmRelease")
        .count();
    let mut checked = count(verdicts.workloads.len() - releases, "workload");
    if releases > 0 {
        checked += &format!(" and {}", count(releases, "release"));
    }
    let mut text = format!(
        "Checked {checked}; {} would be scaled back up with no deploy.",
        with(Verdict::Reverted)
    );
    if with(Verdict::Unknown) > 0 {
        text += &format!(" Unknown: {}.", with(Verdict::Unknown));
    }
    let gaps = verdicts
        .findings
        .iter()
        .filter(|it| it.finding.code == NOT_CHECKED)
        .count();
    if gaps > 0 {
        text += &format!(" Not checked: {}.", count(gaps, "part"));
    }
    if !verdicts.passed_over.is_empty() {
        let names = Vec::from_iter(verdicts.passed_over.iter().map(String::as_str)).join(", ");
        text += &format!("\nPassed over, as namespaces that do not sleep: {}.", plain(names));
    }
    text
}

pub(crate) fn outcome(edit: &Edit, was_written: bool) -> String {
    let object = edit.fixes.first().map_or("", |(_, fix)| &fix.object);
    let what = format!("{object} ({}) for {}", edit.place, count(edit.fixes.len(), "workload"));
    match &edit.refusal {
        Some(why) => format!("Did not edit {what}: {why}. The report says what you can do by hand."),
        None if was_written => {
            let effects: BTreeSet<&str> = edit.fixes.iter().map(|(_, fix)| fix.side_effect.as_str()).collect();
            format!("Edited {what}. {}", Vec::from_iter(effects).join(" "))
        }
        None => format!("Would edit {what}."),
    }
}

//! `doctor -o json`.

use serde::Serialize;
use serde_json::{Value, json};

use crate::repository::{Edit, Judged, Place, Verdicts};

/// `edits` and `patch` are there when they were asked for.
pub(crate) fn report(all: &[Verdicts], edits: Option<&[Edit]>, were_written: bool, patch: Option<String>) -> Value {
    let mut workloads = Vec::new();
    let mut findings = Vec::new();
    for verdicts in all {
        let in_cluster = |mut item: Value| {
            item["cluster"] = json!(Some(&verdicts.cluster).filter(|name| !name.is_empty()));
            item
        };
        workloads.extend(verdicts.workloads.iter().map(workload).map(in_cluster));
        findings.extend(
            verdicts
                .findings
                .iter()
                .map(|it| placed(&it.finding, it.place.as_ref()))
                .map(in_cluster),
        );
    }
    let passed_over: Vec<&String> = all.iter().flat_map(|it| &it.passed_over).collect();
    let mut report = json!({"passedOver": passed_over});
    report["workloads"] = workloads.into();
    report["findings"] = findings.into();
    if let Some(edits) = edits {
        let describe = |edit: &Edit| {
            let object = edit.fixes.first().map(|(_, fix)| &fix.object);
            let written = were_written && edit.refusal.is_none();
            placed(
                &json!({"object": object, "written": written, "refused": edit.refusal}),
                Some(&edit.place),
            )
        };
        report["edits"] = edits.iter().map(describe).collect();
    }
    if let Some(patch) = patch {
        report["diff"] = patch.into();
    }
    report
}

fn workload(judged: &Judged) -> Value {
    let mut item = placed(&judged.advice, judged.place.as_ref());
    item["environments"] = json!(judged.environments);
    item["fixes"] = judged
        .advice
        .fixes
        .iter()
        .map(|fix| placed(fix, judged.place_of(fix)))
        .collect();
    item
}

fn placed(item: &impl Serialize, place: Option<&Place>) -> Value {
    let mut item = json!(item);
    item["file"] = json!(place.map(Place::file_name));
    item["line"] = json!(place.map(|place| place.line));
    item
}

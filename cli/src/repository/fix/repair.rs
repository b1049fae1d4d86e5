//! Works out the edits of `--fix`, and keeps only those that prove to do what they promise.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use clusternap_core::gitops::Snippet;
use clusternap_core::model::Invalid;
use clusternap_core::model::status::advice::{Fix, FixTarget, Verdict};

use super::edit::{self, Changes};
use crate::repository::judge::verdicts::{Fixability, Judged, Verdicts};
use crate::repository::judge::workloads::{JudgeOptions, judge};
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::manifest::{Place, STANDARD_INPUT, has_placeholder};
use crate::repository::scan::tools::Tools;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The change to one object.
pub(crate) struct Edit {
    pub place: Place,
    /// Each with the number of the workload that it is for.
    pub fixes: Vec<(usize, Fix)>,
    pub refusal: Option<String>,
}

/// The text of one file before and after its edits.
pub(crate) struct Rewrite {
    pub before: String,
    pub after: String,
}

/// The result of `--fix`: each edit, made or refused, and the files that change.
pub(crate) struct Repair {
    pub edits: Vec<Edit>,
    pub files: BTreeMap<PathBuf, Rewrite>,
    /// With the edits made. `None` if there are none.
    pub verdicts: Option<Verdicts>,
}

impl Repair {
    /// Tells each workload whether its fix was made. `needs_all` if it was made only because of `--all`.
    pub(crate) fn note_in(&self, verdicts: &mut Verdicts, needs_all: bool) {
        for edit in &self.edits {
            let fixability = match &edit.refusal {
                Some(why) => Fixability::No(why.clone()),
                None if needs_all => Fixability::WithAll,
                None => Fixability::Yes,
            };
            for (number, _) in &edit.fixes {
                if let Some(judged) = verdicts.workloads.get_mut(*number) {
                    judged.fixability = Some(fixability.clone());
                }
            }
        }
    }
}

/// Writes nothing.
pub(crate) fn repair(catalog: &Catalog, tools: &Tools, options: &JudgeOptions<'_>, before: &Verdicts) -> Repair {
    let mut edits = wanted(catalog, options, before);
    // Each round that does not end it refuses at least one more edit.
    loop {
        let files = rewrite(&mut edits);
        if files.is_empty() {
            return Repair {
                edits,
                files,
                verdicts: None,
            };
        }
        let texts = files
            .iter()
            .map(|(file, it)| (file.clone(), it.after.clone()))
            .collect();
        let after = judge(&catalog.with_edits(&texts), tools, options);
        if !refuse_failures(&mut edits, options, before, &after) {
            return Repair {
                edits,
                files,
                verdicts: Some(after),
            };
        }
    }
}

/// The first fix of each workload, which is the one that keeps its count.
fn wanted(catalog: &Catalog, options: &JudgeOptions<'_>, verdicts: &Verdicts) -> Vec<Edit> {
    let mut uses: HashMap<&Place, usize> = HashMap::new();
    for place in verdicts
        .workloads
        .iter()
        .chain(&verdicts.bystanders)
        .flat_map(|it| &it.place)
    {
        *uses.entry(place).or_default() += 1;
    }
    let mut deployers: HashMap<_, HashSet<&Place>> = HashMap::new();
    for Judged { advice, deployer, .. } in &verdicts.workloads {
        deployers
            .entry((&advice.namespace, &advice.id))
            .or_default()
            .extend(deployer);
    }
    let mut edits = BTreeMap::new();
    for (number, judged) in verdicts.workloads.iter().enumerate() {
        let first = judged.advice.fixes.first();
        // Half of a withheld fix is left to a person. One that makes the sleep hold in another way is made.
        let holds = first.is_some_and(|fix| fix.then == Verdict::Holds);
        let withheld = judged.withheld.as_ref().filter(|_| !holds);
        let Some(fix) = withheld.map(|it| &it.fix).or(first) else {
            continue;
        };
        let Some(place) = judged.place_of(fix).or(judged.place.as_ref()) else {
            continue;
        };
        let is_shared = judged.deployer.as_ref() != Some(place) && uses.get(place) > Some(&1);
        let has_twins = deployers
            .get(&(&judged.advice.namespace, &judged.advice.id))
            .is_some_and(|all| all.len() > 1);
        let refusal = withheld
            .map(|it| it.why.as_str())
            .or(doubt_that_it_sleeps(options, judged, has_twins))
            .or(objection(catalog, judged, fix))
            .or(is_shared.then_some("other overlays use that manifest too"));
        // One template can make many objects.
        let edit = edits
            .entry((place, refusal.map(|why| (why, &fix.object))))
            .or_insert(Edit {
                place: place.clone(),
                fixes: vec![],
                refusal: refusal.map(String::from),
            });
        edit.fixes.push((number, fix.clone()));
    }
    edits.into_values().collect()
}

/// A repository usually deploys production too, where a fix has only its side effects. `has_twins` when other
/// deployers put a workload of the same name in a namespace of the same name, which must be in another cluster.
fn doubt_that_it_sleeps(options: &JudgeOptions<'_>, judged: &Judged, has_twins: bool) -> Option<&'static str> {
    if options.fixes_all || (judged.is_known_to_sleep && !has_twins) {
        None
    } else if judged.is_known_to_sleep {
        Some(
            "the files deploy it to several clusters, and do not show which of them sleep; give only the folder of a cluster that does, or pass --all",
        )
    } else if options.config.rules.is_empty() {
        Some(
            "no configuration says which namespaces sleep; list them under `namespaces` in clusternap.yaml, or pass --all",
        )
    } else {
        Some("the files do not show that its namespace is one that sleeps; name it in a rule, or pass --all")
    }
}

fn objection(catalog: &Catalog, judged: &Judged, fix: &Fix) -> Option<&'static str> {
    let Some(place) = judged.place_of(fix) else {
        return Some("the files do not show which object that is");
    };
    let objections = [
        (
            fix.target == FixTarget::ArgoCdSettings,
            "it would reach every cluster of that Argo CD",
        ),
        (fix.then == Verdict::Unknown, "the files cannot show that it would work"),
        (
            judged.is_guess,
            "no source path leads to the workload, so its deployer is a guess",
        ),
        (&*place.file == Path::new(STANDARD_INPUT), "it came from standard input"),
        (
            place.position.is_none() || fix.target == FixTarget::ChartTemplate,
            "a template makes that object",
        ),
        (
            has_placeholder(&fix.yaml) || has_placeholder(&fix.object),
            "a name in it is a placeholder",
        ),
    ];
    let is_outside =
        || !catalog.named.contains(&*place.file) && !place.file.canonicalize().is_ok_and(|it| catalog.is_given(&it));
    let found = objections.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why);
    found.or(is_outside().then_some("its file is outside the folders given"))
}

fn editable_text(file: &Path) -> Result<String, Invalid> {
    if !file.is_file() {
        return Err("it is not a file on the disk".into());
    }
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    let text = String::from_utf8(bytes).map_err(|_| "its file is not UTF-8")?;
    let is_warning = |line: &str| line.contains('#') && line.to_uppercase().contains("DO NOT EDIT");
    if text.contains("ENC[") {
        Err("its file is encrypted, and an edit would break its signature".into())
    } else if text.lines().any(|line| line.trim_start().starts_with("#@")) {
        Err("its file is a ytt template".into())
    } else if text.lines().take(5).any(is_warning) {
        Err("its file is generated".into())
    } else {
        Ok(text)
    }
}

/// The files with all the edits that are not refused. It refuses those that cannot be written.
fn rewrite(edits: &mut [Edit]) -> BTreeMap<PathBuf, Rewrite> {
    let mut by_file: BTreeMap<PathBuf, BTreeMap<usize, &mut Edit>> = BTreeMap::new();
    for edit in edits.iter_mut().filter(|edit| edit.refusal.is_none()) {
        let of_file = by_file.entry(edit.place.file.to_path_buf()).or_default();
        of_file.insert(edit.place.position.unwrap_or_default(), edit);
    }
    let mut files = BTreeMap::new();
    for (file, mut edits) in by_file {
        match editable_text(&file) {
            Ok(before) => files.extend(rewrite_text(before, edits).map(|rewrite| (file, rewrite))),
            Err(why) => edits
                .values_mut()
                .for_each(|edit| edit.refusal = Some(why.clone().to_string())),
        }
    }
    files
}

fn rewrite_text(before: String, mut edits: BTreeMap<usize, &mut Edit>) -> Option<Rewrite> {
    let mut changes = Changes::new();
    for (position, edit) in &edits {
        let snippets: Vec<Snippet> = edit
            .fixes
            .iter()
            .filter_map(|(_, fix)| Snippet::parse(&fix.yaml))
            .collect();
        changes.insert(
            *position,
            Snippet::join(&snippets).map(|it| it.change()).unwrap_or_default(),
        );
    }
    let text = before.trim_start_matches(BYTE_ORDER_MARK);
    while !changes.is_empty() {
        match edit::edit(text, &changes) {
            Ok(edited) => {
                let after = format!("{}{edited}", &before[..before.len() - text.len()]);
                return Some(Rewrite { before, after });
            }
            Err(refusals) => {
                for (position, why) in refusals {
                    changes.remove(&position);
                    edits.entry(position).and_modify(|edit| edit.refusal = Some(why));
                }
            }
        }
    }
    None
}

/// Returns whether it refused any.
fn refuse_failures(edits: &mut [Edit], options: &JudgeOptions<'_>, before: &Verdicts, after: &Verdicts) -> bool {
    let failures = failures(edits, options, before, after);
    let mut made: Vec<&mut Edit> = edits.iter_mut().filter(|edit| edit.refusal.is_none()).collect();
    let is_explained = made.iter().any(|edit| failures.contains_key(&Some(&edit.place)));
    for edit in &mut made {
        let blamed = failures.get(&Some(&edit.place));
        edit.refusal = blamed.or(failures.values().next().filter(|_| !is_explained)).cloned();
    }
    !failures.is_empty()
}

/// What is wrong once the edits are made, by the places whose edit could be the cause.
fn failures<'a>(
    edits: &[Edit],
    options: &JudgeOptions<'_>,
    before: &'a Verdicts,
    after: &Verdicts,
) -> BTreeMap<Option<&'a Place>, String> {
    let ids = |all: &[Judged]| -> Vec<_> {
        all.iter()
            .map(|it| (it.advice.namespace.clone(), it.advice.id.clone()))
            .collect()
    };
    if ids(&before.workloads) != ids(&after.workloads) || ids(&before.bystanders) != ids(&after.bystanders) {
        return BTreeMap::from([(None, "it would change which workloads are deployed".into())]);
    }
    let made = edits.iter().filter(|edit| edit.refusal.is_none());
    let promised: HashMap<usize, Verdict> = made
        .flat_map(|edit| &edit.fixes)
        .map(|(number, fix)| (*number, fix.then))
        .collect();
    let mut failures = BTreeMap::new();
    let mut blame = |judged: &'a Judged, why: String| {
        failures.insert(judged.place.as_ref(), why.clone());
        failures.insert(judged.deployer.as_ref(), why);
    };
    for (number, (was, is)) in before.workloads.iter().zip(&after.workloads).enumerate() {
        let (id, verdict) = (&was.advice.id, is.advice.verdict);
        match promised.get(&number) {
            Some(then) if ![*then, Verdict::Holds].contains(&verdict) => {
                blame(
                    was,
                    format!("{id} would still be {verdict}, so an overlay or patch overrides that object"),
                );
            }
            None if verdict > was.advice.verdict => blame(was, format!("{id} would become {verdict}")),
            None if verdict != was.advice.verdict && doubt_that_it_sleeps(options, was, false).is_some() => {
                blame(
                    was,
                    format!("it would also reach {id}, whose namespace is not known to sleep"),
                );
            }
            _ => {}
        }
    }
    for (was, is) in before.bystanders.iter().zip(&after.bystanders) {
        if was.advice.verdict != is.advice.verdict {
            blame(
                was,
                format!(
                    "it would also reach {} in {}, which does not sleep",
                    was.advice.id, was.advice.namespace
                ),
            );
        }
    }
    // Overlays can give one Application different rules, so only the result shows all that an edit reaches.
    for ((place, was), (_, is)) in before.frozen.iter().zip(&after.frozen) {
        if let Some(field) = is.difference(was).next() {
            failures.insert(Some(place), format!("it would stop changes to {field} from deploying"));
        }
    }
    failures
}

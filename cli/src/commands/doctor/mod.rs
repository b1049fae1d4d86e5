//! `doctor`, on a cluster or on files.

mod annotations;
mod json;
mod patch;
mod text;

use clusternap_core::config::Cluster;
use clusternap_core::gitops::doctor::{Finding, Severity};
use clusternap_core::reconciler::QueryError;
use futures::future::join_all;

use crate::args::{DoctorArgs, Format};
use crate::repository::{self, Catalog, JudgeOptions, Noted, Repair, Tools, Verdicts};
use crate::session::{CommandError, CommandResult, Session};
use crate::{output, selection, summaries, ticks};

pub(crate) async fn examine(session: &Session, args: &DoctorArgs) -> CommandResult {
    session.require_valid_config()?;
    if !args.files.is_empty() {
        return examine_files(session, args).await;
    }
    let reconciler = session.reconciler();
    let selection = selection::parse(&args.namespaces)?;
    let (mut clusters, mut is_complete) = selection::clusters(session, &reconciler, &selection).await?;
    if !selection.is_everything() {
        let found = selection::find(&reconciler, &clusters, &selection).await?;
        is_complete &= found.is_complete;
        clusters = found.clusters.into_iter().map(|(cluster, _)| cluster).collect();
    }
    let inspector = reconciler.inspector().selecting(&selection);
    let examine = async |cluster: &Cluster| {
        let mut report = inspector.doctor(cluster).await?;
        let status = inspector.status(cluster).await?;
        let silence = ticks::warning(session, &cluster.name, &status).await;
        report
            .findings
            .extend(silence.map(|message| Finding::new("no-ticks", Severity::Info, message)));
        Ok::<_, QueryError>(report)
    };
    let results = join_all(clusters.iter().map(examine)).await;
    let (found, errors) = summaries::gather(&clusters, results);
    let all: Vec<Verdicts> = found
        .into_iter()
        .map(|(cluster, report)| Verdicts::of_cluster(cluster, report))
        .collect();
    show(session, args, &all, None);
    Ok(all.iter().all(|it| it.pass(args.strict)) && is_complete && errors.is_empty())
}

async fn examine_files(session: &Session, args: &DoctorArgs) -> CommandResult {
    let catalog = Catalog::read(&args.files);
    let options = JudgeOptions {
        config: &session.config,
        cluster: session.only.as_deref(),
        kube_minor: args.kube_version,
        now: session.clock.now(),
        fixes_all: args.all,
    };
    let mut tools = Tools::default();
    let mut verdicts = repository::judge(&catalog, &mut tools, &options).await;

    // A broken file may hold the very object that a verdict turns on, so beside one nothing is edited.
    let mut repair = None;
    if (args.fix || args.diff) && catalog.errors.is_empty() {
        let mut found = repository::repair(&catalog, &mut tools, &options, &verdicts).await;
        if args.fix {
            write(&found)?;
            verdicts = found.verdicts.take().unwrap_or(verdicts);
        }
        repair = Some(found);
    }
    verdicts.drop_repeats();
    if session.format != Format::Table {
        verdicts.findings.extend(catalog.errors.iter().map(|error| Noted {
            finding: Finding::new("broken-file", Severity::Error, error.to_string()),
            place: Some(repository::Place {
                line: error.line.unwrap_or(1) as usize,
                ..repository::Place::whole(error.file.as_ref())
            }),
        }));
    }
    let (is_empty, passes) = (verdicts.found_no_workload(), verdicts.pass(args.strict));
    if !is_empty || !verdicts.findings.is_empty() || session.is_json() {
        show(session, args, &[verdicts], repair.as_ref());
    }
    if !catalog.errors.is_empty() {
        let errors: Vec<String> = catalog.errors.iter().map(ToString::to_string).collect();
        return Err(CommandError::Usage(errors.join("\n       ")));
    }
    if is_empty {
        let cause = "found no workload or release to check; see that the path is right, or that the render worked";
        return Err(CommandError::Usage(cause.into()));
    }
    Ok(passes)
}

fn write(repair: &Repair) -> Result<(), CommandError> {
    for (file, rewrite) in &repair.files {
        std::fs::write(file, &rewrite.after)
            .map_err(|error| CommandError::Failed(format!("cannot write {}: {error}", repository::shown(file))))?;
    }
    Ok(())
}

fn show(session: &Session, args: &DoctorArgs, all: &[Verdicts], repair: Option<&Repair>) {
    let patch = repair.filter(|_| args.diff).map(patch::unified);
    let edits = repair.map_or(&[][..], |repair| &repair.edits);
    if session.is_json() {
        return output::json(&json::report(all, repair.map(|_| edits), args.fix, patch));
    }
    let report = match session.format {
        Format::Github => annotations::report(all, edits, args),
        _ => text::report(all, edits, args.fix),
    };
    match patch {
        // Standard output is then for `git apply` alone.
        Some(patch) => {
            patch::print(&patch);
            output::aside(&report);
        }
        None => output::print(&report),
    }
}

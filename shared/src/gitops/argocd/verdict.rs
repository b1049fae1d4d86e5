//! What one Application does to one workload's sleep.

use super::application::{Application, Position, REPLACE, RESPECT};
use super::fixes;
use super::installation::ArgoCd;
use super::rules::Cover;
use super::windows::Syncing;
use crate::gitops::GitOps;
use crate::gitops::reach::Reach;
use crate::gitops::ruling::{Outlook, Ruling, field};
use crate::model::Workload;
use crate::model::status::advice::Verdict::{Holds, Reverted, RevertedOnDeploy, Unknown};
use crate::model::time::in_utc;

/// Why each of these could not be read, if it could not.
#[derive(Clone, Copy)]
pub(crate) struct Unread<'a> {
    pub settings: Option<&'a String>,
    pub projects: Option<&'a String>,
}

pub(crate) fn rule(
    gitops: &GitOps,
    application: &Application,
    reach: &Reach<'_>,
    declared: bool,
    outlook: Option<&Outlook>,
    unread: Unread<'_>,
) -> Ruling {
    let workload = reach.workload;
    let argocd = &gitops.argocd;
    let may_replace = application.replaces(workload) || application.patch_may_set(&["Replace"]);
    if !declared && !may_replace {
        return Ruling::omitted(workload);
    }
    let cover = argocd.cover(application, workload);
    let mut ruling = by_its_rules(application, workload, declared, cover, unread);
    if ruling.verdict != Holds {
        ruling = within_windows(ruling, argocd, application, outlook, unread);
    }
    if ruling.verdict == Holds {
        return ruling;
    }
    if cover == Cover::ManagersOnly {
        ruling.reason += "; managedFieldsManagers protects an HPA's changes but not a sleep, which has no owner";
    }
    ruling.omitting_helps = declared && !may_replace;
    let (fixes, withheld) = fixes::all(gitops, application, reach, cover);
    ruling.with(fixes).withholding(withheld)
}

/// The verdict if Argo CD may sync at any hour.
fn by_its_rules(
    application: &Application,
    workload: &Workload,
    declared: bool,
    cover: Cover,
    unread: Unread<'_>,
) -> Ruling {
    let field = field(workload);
    if application.patch_may_set(&["ignoreDifferences", "syncOptions"]) {
        return Ruling::new(
            Unknown,
            "its templatePatch may change what syncs ignore, and only Argo CD can render that",
        );
    }
    let respects = application.respects_ignore_rules();
    if cover == Cover::Ignored && respects {
        return Ruling::new(Holds, format!("{field} is ignored, and syncs respect that"));
    }
    let if_not_ignored = if declared {
        when_out_of_sync(application, workload, &field)
    } else {
        let reason = format!("with {REPLACE} a sync resets {field}, although the manifest leaves it out");
        Ruling::new(RevertedOnDeploy, reason)
    };
    let doubt = match (cover, unread.settings) {
        (Cover::Ignored, _) if declared => {
            let reason = format!("{field} is ignored in diffs, but without {RESPECT} any sync sets it");
            return Ruling::new(RevertedOnDeploy, reason);
        }
        (Cover::Unclear, _) => format!("a jq expression may or may not ignore {field}"),
        (Cover::Disputed, _) => format!("one Argo CD's argocd-cm ignores {field}, and it is not known which runs it"),
        (Cover::None | Cover::ManagersOnly, Some(cause)) => {
            format!("argocd-cm may ignore {field}, and cannot be read ({cause})")
        }
        _ => return if_not_ignored,
    };
    // A rule that syncs do not respect would make no difference to this one.
    if if_not_ignored.verdict == RevertedOnDeploy && !respects {
        if_not_ignored
    } else {
        Ruling::new(Unknown, doubt)
    }
}

/// Argo CD asks about `selfHeal` only at the revision that it last synced. At any other it syncs every difference.
fn when_out_of_sync(application: &Application, workload: &Workload, field: &str) -> Ruling {
    if application.patch_may_set(&["syncPolicy", "automated"]) {
        return Ruling::new(
            Unknown,
            "its templatePatch may turn on automatic syncs, and only Argo CD can render that",
        );
    }
    if !application.is_automated {
        let reason = format!("the Application goes OutOfSync, and the next sync restores {field}");
        return Ruling::new(RevertedOnDeploy, reason);
    }
    match application.position {
        Position::AtFailedSync => {
            let reason = format!("its last sync failed, so Argo CD restores {field} only with the next commit or sync");
            Ruling::new(RevertedOnDeploy, reason)
        }
        _ if application.self_heals => Ruling::new(Reverted, format!("self-heal restores {field} within seconds")),
        Position::AtLastSync if workload.settings.was_synced_unasked => Ruling::new(
            Reverted,
            format!(
                "an automatic sync restored {field} in its last sleep with no deploy, as it does after any unrelated commit, even without selfHeal"
            ),
        ),
        Position::AtLastSync => Ruling::new(
            RevertedOnDeploy,
            format!("the Application goes OutOfSync, and the next commit restores {field}, even an unrelated one"),
        ),
        Position::PastLastSync => Ruling::new(
            Reverted,
            format!(
                "its source is past the revision that it last synced, so an automatic sync restores {field} within \
                 seconds, even without selfHeal"
            ),
        ),
        Position::Unknown => Ruling::new(
            Unknown,
            format!(
                "without selfHeal the sleep lasts only while its source is at the revision that it last synced: after \
                 any unrelated commit, an automatic sync restores {field} within seconds"
            ),
        ),
    }
}

fn within_windows(
    ruling: Ruling,
    argocd: &ArgoCd,
    application: &Application,
    outlook: Option<&Outlook>,
    unread: Unread<'_>,
) -> Ruling {
    let windows = format!("the sync windows of AppProject {}", application.project);
    let syncing = match (argocd.project_of(application), unread.projects) {
        (Some(project), _) => project.syncing(application, outlook),
        (None, Some(cause)) => Syncing::Unknown(format!("they cannot be read ({cause})")),
        (None, None) => Syncing::Free,
    };
    match (syncing, ruling.verdict) {
        (Syncing::Never, _) => Ruling::new(Holds, format!("{windows} allow no sync while it sleeps")),
        (Syncing::OnlyByHand, _) => Ruling::new(
            RevertedOnDeploy,
            format!("while it sleeps, {windows} allow only a sync by hand"),
        ),
        (Syncing::FreeFrom(time), Reverted) => Ruling::new(
            Reverted,
            format!("{}, once {windows} allow it, as on {}", ruling.reason, in_utc(time)),
        ),
        (Syncing::Unknown(cause), Reverted) => Ruling::new(
            Unknown,
            format!("{}, unless {windows} forbid it, and {cause}", ruling.reason),
        ),
        _ => ruling,
    }
}

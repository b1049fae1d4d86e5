//! The verdict on one workload's sleep, and its fixes.

use super::argocd;
use super::deployers::{ARGOCD_PROJECTS, ARGOCD_SETTINGS, Deployer, GitOps};
use super::flux;
use super::ruling::InManifest;
use super::ruling::{Outlook, Ruling, field, leave_out, omitting_shrinks};
use crate::model::reason::{Advice, Fix, Verdict};
use crate::model::{Cause, Switch, Workload};

/// `declared` says whether the manifest sets the switch.
pub fn advise(workload: &Workload, declared: Option<bool>, gitops: &GitOps) -> Advice {
    advise_for(workload, declared, gitops, None)
}

/// With no `outlook`, a verdict that depends on the hour is unknown.
pub fn advise_for(workload: &Workload, declared: Option<bool>, gitops: &GitOps, outlook: Option<&Outlook>) -> Advice {
    let judge = Judge {
        workload,
        gitops,
        outlook,
    };
    let deployers = gitops.deployers(workload);
    let names: Vec<String> = deployers.iter().filter_map(Deployer::title).collect();
    let mut rulings: Vec<Ruling> = deployers
        .iter()
        .map(|deployer| judge.decide(deployer, declared))
        .collect();
    let all_agree = rulings.windows(2).all(|pair| pair[0].verdict == pair[1].verdict);
    let ruling = if all_agree && !rulings.is_empty() {
        rulings.swap_remove(0)
    } else {
        let reason = "several of these could deploy it, and they differ; check it with only its own";
        Ruling::new(Verdict::Unknown, reason).or_omit_it()
    };
    Advice {
        namespace: workload.namespace.clone(),
        id: workload.id.clone(),
        verdict: ruling.verdict,
        managed_by: (!names.is_empty()).then(|| names.join(" or ")),
        fixes: in_order(&ruling, workload),
        reason: ruling.reason,
    }
}

fn in_order(ruling: &Ruling, workload: &Workload) -> Vec<Fix> {
    let mut fixes = ruling.fixes.clone();
    fixes.sort_by_key(|fix| fix.then);
    // The default is "on", so omitting the switch would start what its owner has turned off.
    // An operator's own field may be required, and nothing is known of its default.
    let may_be_omitted = !workload.is_off() && !matches!(workload.kind.switch, Switch::Field(_));
    if ruling.omitting_helps && may_be_omitted {
        let position = if omitting_shrinks(workload) { fixes.len() } else { 0 };
        fixes.insert(position, leave_out(workload));
    }
    fixes
}

/// The one fix to show in the warning about a workload that runs again.
pub fn fix_for_scale_back_up(
    workload: &Workload,
    declared: Option<bool>,
    cause: Cause,
    gitops: &GitOps,
) -> Option<Fix> {
    let mut fixes = advise(workload, declared, gitops).fixes.into_iter();
    match cause {
        Cause::Drift => fixes.next(),
        // Waking first also avoids this, so a fix that costs replicas, or that lets a deploy through, is not offered.
        Cause::Deploy => {
            let costly = omitting_shrinks(workload).then(|| leave_out(workload));
            fixes.find(|fix| fix.then == Verdict::Holds && Some(fix) != costly.as_ref())
        }
        Cause::Manual | Cause::Unknown => None,
    }
}

struct Judge<'a> {
    workload: &'a Workload,
    gitops: &'a GitOps,
    outlook: Option<&'a Outlook>,
}

impl Judge<'_> {
    fn decide(&self, deployer: &Deployer<'_>, declared: Option<bool>) -> Ruling {
        if let Some(declared) = declared {
            return self.rule(deployer, if declared { InManifest::Set } else { InManifest::Omitted });
        }
        let if_set = self.rule(deployer, InManifest::Set);
        if if_set.verdict == self.rule(deployer, InManifest::Omitted).verdict {
            return if_set;
        }
        let was_ever_applied = self
            .workload
            .ownership
            .managers
            .iter()
            .any(|it| it.applied || it.is_argocd());
        if matches!(deployer, Deployer::Plain) && !was_ever_applied {
            return Ruling::new(Verdict::Holds, "nothing is known to apply it again");
        }
        let reason = format!(
            "the cluster does not show whether its manifest sets {}; if so, {}. `doctor -f` on the manifest tells",
            field(self.workload),
            if_set.reason
        );
        Ruling {
            verdict: Verdict::Unknown,
            reason,
            ..if_set
        }
    }

    fn rule(&self, deployer: &Deployer<'_>, switch: InManifest) -> Ruling {
        let declared = switch == InManifest::Set;
        let Self {
            workload,
            gitops,
            outlook,
        } = *self;
        let field = field(workload);
        match deployer {
            Deployer::Argo(application) => {
                let unread = argocd::Unread {
                    settings: gitops.unreadable.get(ARGOCD_SETTINGS),
                    projects: gitops.unreadable.get(ARGOCD_PROJECTS),
                };
                argocd::rule(&gitops.argocd, application, workload, declared, outlook, unread)
            }
            Deployer::Flux(release) => flux::rule(release, workload, switch, gitops.flux_can_ignore),
            _ if !declared => Ruling::omitted(workload),
            Deployer::Unseen(name) => {
                let cause = gitops
                    .unreadable
                    .values()
                    .next()
                    .map_or(String::new(), |cause| format!(" ({cause})"));
                Ruling::new(Verdict::Unknown, format!("{name} deploys it, but was not found{cause}")).or_omit_it()
            }
            Deployer::Helm(_) => {
                Ruling::new(Verdict::RevertedOnDeploy, format!("`helm upgrade` sets {field}")).or_omit_it()
            }
            Deployer::Plain => match workload.ownership.managers.iter().find(|it| it.can_copy_live_values()) {
                Some(manager) => {
                    let reason = format!("{} applies it, but no label or annotation says for what", manager.name);
                    Ruling::new(Verdict::Unknown, reason).or_omit_it()
                }
                None => {
                    Ruling::new(Verdict::RevertedOnDeploy, format!("applying its manifest sets {field}")).or_omit_it()
                }
            },
        }
    }
}

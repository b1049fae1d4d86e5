//! Gives each workload in the files the verdict of its own deployer.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use clusternap_core::config::Config;
use clusternap_core::gitops::doctor::{Destination, Severity};
use clusternap_core::gitops::{GitOps, advise, advise_on_release, withheld_fix};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Verdict;
use clusternap_core::model::{Kind, Ref, Time, Workload};
use serde_json::Value;

use super::broken::note_unreadable_files;
use super::doubts;
use super::guesses::Guesses;
use super::marks::{add_sync_steps, marked};
use super::scopes::{self, Scopes};
use super::surroundings::Surroundings;
use super::verdicts::{Judged, Noted, Verdicts};
use crate::repository::render::rendered::{Deployment, Rendered};
use crate::repository::render::sources::Sources;
use crate::repository::render::walk::{Walk, walk};
use crate::repository::scan::catalog::Catalog;
use crate::repository::scan::manifest::{Deployer, Manifest, Place};
use crate::repository::scan::obstacle::{Gap, Obstacle, ObstacleKind};
use crate::repository::scan::tools::Tools;

/// What the files are judged for.
#[derive(Clone, Copy)]
pub(crate) struct JudgeOptions<'a> {
    pub config: &'a Config,
    pub cluster: Option<&'a str>,
    pub kube_minor: Option<u32>,
    pub now: Time,
    /// Fixes are also for the namespaces that are not known to sleep.
    pub fixes_all: bool,
}

pub(crate) fn judge(catalog: &Catalog, tools: &Tools, options: &JudgeOptions<'_>) -> Verdicts {
    let walk = walk(&Sources::new(catalog, tools));
    let surroundings = Surroundings::gather(catalog, &walk);
    let judge_with = |scopes: Scopes| {
        let mut judge = Judge {
            options,
            kinds: options.config.all_kinds().collect(),
            surroundings: &surroundings,
            scopes,
            patch_doubt: doubts::of_unapplied_patches(&walk.deployments),
            verdicts: Verdicts::default(),
        };
        judge.all(catalog, &walk);
        judge.verdicts
    };
    let JudgeOptions { config, cluster, .. } = *options;
    let is_to_fix = |name: &str| match options.fixes_all || config.rules.is_empty() {
        true => surroundings.may_sleep(config, cluster, name),
        false => surroundings.is_known_to_sleep(config, cluster, name),
    };
    // Only a first round shows which workloads do not sleep, and a fix must leave those alone.
    let verdicts = judge_with(Scopes::new());
    let scopes = scopes::gather(catalog, &walk, &verdicts, is_to_fix);
    if scopes.is_empty() {
        verdicts
    } else {
        judge_with(scopes)
    }
}

/// Gives verdicts to one deployer's workloads after another, and collects them.
struct Judge<'a> {
    options: &'a JudgeOptions<'a>,
    kinds: Vec<Arc<Kind>>,
    surroundings: &'a Surroundings,
    scopes: Scopes,
    patch_doubt: Option<Obstacle>,
    verdicts: Verdicts,
}

fn by_namespace(rendered: &Rendered) -> BTreeMap<&str, Vec<&Manifest>> {
    let mut groups: BTreeMap<&str, Vec<&Manifest>> = BTreeMap::new();
    for manifest in &rendered.manifests {
        groups.entry(&manifest.namespace).or_default().push(manifest);
    }
    groups
}

impl Judge<'_> {
    fn all(&mut self, catalog: &Catalog, walk: &Walk) {
        self.note_gaps(&catalog.gaps, "");
        note_unreadable_files(catalog, walk, &mut self.verdicts);
        let guessed = self.loose(catalog, walk);
        for deployment in &walk.deployments {
            let gitops = self.gitops_of(deployment);
            self.note_frozen_fields(deployment, &gitops);
            match &deployment.rendered {
                Ok(rendered) => self.followed(deployment, rendered, gitops),
                Err(obstacle) if obstacle.kind == ObstacleKind::Excluded => {}
                Err(_) if guessed.contains(&deployment.deployer.place) => {}
                Err(obstacle) => self.unfollowed(deployment, Some(obstacle)),
            }
        }
    }

    fn may_sleep(&self, namespace: &str) -> bool {
        self.surroundings
            .may_sleep(self.options.config, self.options.cluster, namespace)
    }

    fn doubt_about(&self, deployment: &Deployment) -> Option<Obstacle> {
        let from_outside = self.patch_doubt.clone().filter(|_| deployment.is_root);
        deployment
            .doubt
            .clone()
            .or(doubts::of_placeholders(&deployment.deployer))
            .or(from_outside)
    }

    fn gitops_of(&self, deployment: &Deployment) -> GitOps {
        let mut gitops = self.surroundings.gitops([&deployment.deployer]);
        gitops.scope = Some(self.scopes.get(&deployment.deployer.place).cloned().unwrap_or_default());
        let is_whole = |it: &&Rendered| it.gaps.is_empty() && it.doubt.is_none();
        if let Some(rendered) = deployment.rendered.as_ref().ok().filter(is_whole) {
            let kind_of = |it: &Manifest| (it.group.clone(), it.kind.clone());
            gitops.set_deployed_kinds(rendered.manifests.iter().map(kind_of).collect());
        }
        gitops
    }

    fn note_frozen_fields(&mut self, deployment: &Deployment, gitops: &GitOps) {
        let kinds: Vec<&Kind> = self.kinds.iter().map(Arc::as_ref).collect();
        let fields = gitops.frozen_fields(&kinds);
        self.verdicts.frozen.push((deployment.deployer.place.clone(), fields));
    }

    fn followed(&mut self, deployment: &Deployment, rendered: &Rendered, mut gitops: GitOps) {
        let deployer = &deployment.deployer;
        // A release that is not all at hand still has the verdict of its own settings.
        if !rendered.gaps.is_empty()
            && (rendered.manifests.is_empty() || deployer.deployer == Some(Deployer::HelmRelease))
        {
            self.unfollowed(deployment, None);
        }
        if self.matters(deployment) {
            self.note_gaps(&rendered.gaps, &deployer.destination());
        }
        add_sync_steps(&mut gitops, rendered);
        let doubt = rendered.doubt.clone().or(self.doubt_about(deployment));
        for (namespace, manifests) in by_namespace(rendered) {
            for mut judged in self.examine(namespace, &manifests, &gitops, Some(deployer)) {
                judged.deployer = Some(deployer.place.clone());
                judged.environments.extend(deployment.environment.clone());
                self.record(judged, doubt.clone());
            }
        }
    }

    /// Whether what it deploys could sleep. One that deploys into a controller's namespace may be deploying deployers.
    fn matters(&self, deployment: &Deployment) -> bool {
        let destination = deployment.deployer.destination();
        let is_chart = deployment.deployer.kind == "HelmRelease" || deployment.deployer.text.contains(r#""chart":"#);
        self.may_sleep(&destination) || (!is_chart && self.surroundings.namespace(&destination).is_protected())
    }

    fn unfollowed(&mut self, deployment: &Deployment, why: Option<&Obstacle>) {
        let deployer = &deployment.deployer;
        let destination = deployer.destination();
        if let Some(advice) = advise_on_release(&deployer.object(), &destination) {
            let judged = Judged {
                place: Some(deployer.place.clone()),
                deployer: Some(deployer.place.clone()),
                environments: deployment.environment.iter().cloned().collect(),
                ..Judged::new(advice)
            };
            self.record(judged, self.doubt_about(deployment));
        }
        if !self.matters(deployment) {
            self.verdicts.passed_over.insert(destination);
        } else if let Some(why) = why {
            let gap = why
                .after(&format!("the workloads of {}", deployer.title()))
                .at(deployer.place.clone());
            self.note_gaps(&[gap], &destination);
        }
    }

    /// Returns the places of the deployers that were matched to some of it.
    fn loose(&mut self, catalog: &Catalog, walk: &Walk) -> HashSet<Place> {
        let mut guesses = Guesses::new(walk, self.surroundings);
        let has_paths = walk.has_paths();
        let hidden_deployers = doubts::of_hidden_deployers(walk);
        let mut guessed = HashSet::new();
        for rendered in &walk.loose {
            add_sync_steps(&mut guesses.for_sources, rendered);
            add_sync_steps(&mut guesses.for_output, rendered);
        }
        for rendered in &walk.loose {
            for gap in &rendered.gaps {
                let mut noted = Noted::of_gap(gap, "");
                // What is missing matters only once something is known to deploy it.
                noted.obstacle = noted
                    .obstacle
                    .map(|kind| if has_paths { ObstacleKind::NoDeployer } else { kind });
                self.verdicts.findings.push(noted);
            }
            for (namespace, manifests) in by_namespace(rendered) {
                let is_named = |place: &Place| catalog.named.contains(&*place.file);
                let is_output = |it: &&Manifest| {
                    is_named(&it.place) || (it.place.position.is_some() && it.text.contains(r#"managed-by":"Helm""#))
                };
                let gitops = if manifests.iter().any(is_output) {
                    &guesses.for_output
                } else {
                    &guesses.for_sources
                };
                let earlier_findings = self.verdicts.findings.len();
                let mut is_deployed = !has_paths || manifests.iter().any(|it| is_named(&it.place));
                for mut judged in self.examine(namespace, &manifests, gitops, None) {
                    let deployment = guesses.named(judged.advice.managed_by.as_ref());
                    judged.deployer = deployment.map(|it| it.deployer.place.clone());
                    let is_tied =
                        !namespace.is_empty() && deployment.is_some_and(|it| it.deployer.destination() == namespace);
                    judged.is_guess = !is_tied && !walk.deployments.is_empty();
                    let is_stray = has_paths && !is_tied && !judged.place.as_ref().is_some_and(is_named);
                    let stray = (is_stray && judged.advice.verdict != Verdict::Holds)
                        .then(|| ObstacleKind::NoDeployer.because("no deployer's path leads to it"));
                    if !is_stray {
                        is_deployed = true;
                        guessed.extend(judged.deployer.clone());
                    }
                    // With no deployer in sight, a part that was not rendered may hold the deployer.
                    let is_orphan = judged.advice.managed_by.is_none() && judged.advice.verdict != Verdict::Holds;
                    let stray = stray.or(hidden_deployers.clone().filter(|_| is_orphan));
                    let doubt = stray.or(rendered.doubt.clone()).or(self.patch_doubt.clone());
                    let doubt = doubt.or(deployment.and_then(|it| self.doubt_about(it)));
                    self.record(judged, doubt);
                }
                // A file that no deployer reads never fails the check.
                for noted in self
                    .verdicts
                    .findings
                    .iter_mut()
                    .skip(earlier_findings)
                    .filter(|_| !is_deployed)
                {
                    noted.finding.severity = Severity::Info;
                }
            }
        }
        guessed
    }

    /// Notes the findings for one namespace, and returns its verdicts.
    fn examine(
        &mut self,
        namespace: &str,
        manifests: &[&Manifest],
        gitops: &GitOps,
        deployer: Option<&Manifest>,
    ) -> Vec<Judged> {
        let object_of = |it: &Manifest| deployer.map_or_else(|| it.object(), |deployer| marked(it, deployer));
        let destination = Destination {
            config: self.options.config,
            cluster: self.options.cluster.unwrap_or_default(),
            namespace: &self.surroundings.namespace(namespace),
            is_rule_known: self
                .surroundings
                .is_rule_known(self.options.config, self.options.cluster, namespace),
            kube_minor: self.options.kube_minor,
            now: self.options.now,
        };
        let report = destination.examine(manifests.iter().map(|it| object_of(it)), gitops);
        let mut by_id: HashMap<(String, String), VecDeque<&Manifest>> = HashMap::new();
        for manifest in manifests {
            by_id
                .entry((manifest.kind.clone(), manifest.name.clone()))
                .or_default()
                .push_back(manifest);
        }
        // A configured kind's name goes on with its group.
        let key = |id: &Ref| {
            (
                id.kind.split('.').next().unwrap_or_default().to_string(),
                id.name.clone(),
            )
        };
        let may_sleep = self.may_sleep(namespace);
        for finding in report.findings {
            if may_sleep {
                let manifest = finding.subject.as_ref().and_then(|id| by_id.get(&key(id))?.front());
                let place = manifest.map(|it| it.place.clone());
                self.verdicts.findings.push(Noted {
                    namespace: namespace.into(),
                    ..Noted::new(finding, place)
                });
            } else if finding.code == "skipped" {
                self.verdicts.passed_over.insert(namespace.into());
            }
        }
        let mut all = Vec::new();
        for advice in report.workloads {
            let manifest = by_id.get_mut(&key(&advice.id)).and_then(VecDeque::pop_front);
            let troubled = manifest.filter(|_| advice.verdict != Verdict::Holds);
            let workload = troubled.and_then(|it| self.workload(&object_of(it)));
            let mut judged = Judged {
                withheld: workload.and_then(|it| withheld_fix(&it, gitops)),
                place: manifest.map(|it| it.place.clone()),
                settings: self.surroundings.place_of_settings(deployer),
                ..Judged::new(advice)
            };
            if let Some(doubt) = manifest.and_then(doubts::of_placeholders) {
                doubts::make_unknown(&mut judged, doubt);
            }
            all.push(judged);
        }
        by_id.retain(|_, unjudged| !unjudged.is_empty());
        // The rest do not sleep, so changes to their counts must go on deploying.
        let is_left = |it: &&&Manifest| {
            let can_sleep = self.kinds.iter().any(|kind| kind.api_kind() == it.kind);
            can_sleep && by_id.contains_key(&(it.kind.clone(), it.name.clone()))
        };
        for manifest in manifests.iter().filter(is_left) {
            let object = object_of(manifest);
            let Some(workload) = self.workload(&object) else {
                continue;
            };
            let is_declared = !object.field(&workload.kind.switch.pointer()).is_null();
            self.verdicts.bystanders.push(Judged {
                deployer: deployer.map(|it| it.place.clone()),
                ..Judged::new(advise(&workload, Some(is_declared), gitops))
            });
        }
        all
    }

    fn workload(&self, object: &Value) -> Option<Workload> {
        let kind = self.kinds.iter().find(|it| object.is(&it.group, it.api_kind()))?;
        Some(Workload::parse(kind, object))
    }

    fn record(&mut self, mut judged: Judged, doubt: Option<Obstacle>) {
        if !self.may_sleep(&judged.advice.namespace) {
            self.verdicts.passed_over.insert(judged.advice.namespace.clone());
            return self.verdicts.bystanders.push(judged);
        }
        if let Some(doubt) = doubt {
            doubts::make_unknown(&mut judged, doubt);
        }
        let JudgeOptions { config, cluster, .. } = self.options;
        judged.is_known_to_sleep = self
            .surroundings
            .is_known_to_sleep(config, *cluster, &judged.advice.namespace);
        self.verdicts.workloads.push(judged);
    }

    fn note_gaps(&mut self, gaps: &[Gap], namespace: &str) {
        let reported = gaps.iter().filter(|gap| gap.obstacle.kind != ObstacleKind::Excluded);
        self.verdicts
            .findings
            .extend(reported.map(|gap| Noted::of_gap(gap, namespace)));
    }
}

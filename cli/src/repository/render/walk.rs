//! Follows every deployer to what it deploys, on every core, and finds what none of them reaches.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use clusternap_core::model::fields::Fields;
use rayon::prelude::*;

use super::rendered::{Deployment, Rendered};
use super::roots::{Root, roots};
use super::sources::Sources;
use super::{application_set, argocd, flux};
use crate::repository::scan::manifest::{Deployer, Manifest, shown};
use crate::repository::scan::obstacle::{Obstacle, ObstacleKind};

/// How many deployers may deploy each other in a row.
const DEEPEST: usize = 10;

/// Every deployer in the files with what it deploys, and the objects that none of them deploys.
pub(crate) struct Walk {
    pub deployments: Vec<Deployment>,
    /// What no deployer's path leads to, in groups that would be applied together.
    pub loose: Vec<Rendered>,
}

impl Walk {
    /// Whether the path of any deployer leads to some of the files.
    pub(crate) fn has_paths(&self) -> bool {
        self.deployments.iter().any(|it| it.rendered.is_ok())
    }
}

/// A deployer in a file, overlay or chart that may itself be deployed, and all that follows from it.
struct Tree {
    source: PathBuf,
    deployments: Vec<Deployment>,
}

impl Tree {
    fn used(&self) -> impl Iterator<Item = &PathBuf> {
        self.deployments
            .iter()
            .flat_map(|it| &it.rendered)
            .flat_map(|it| &it.used)
    }
}

pub(crate) fn walk(sources: &Sources<'_>) -> Walk {
    let mut waiting = roots(sources.catalog);
    let mut tops = Vec::new();
    let mut trees = Vec::new();
    let mut used = HashSet::new();
    while let Some(rank) = waiting
        .iter()
        .filter(|it| !used.contains(it.path))
        .map(|it| it.rank)
        .min()
    {
        let due: Vec<Root<'_>> = waiting
            .extract_if(.., |it| it.rank == rank && !used.contains(it.path))
            .collect();
        let grown: Vec<_> = due.par_iter().flat_map_iter(|root| grow(sources, root)).collect();
        for (top, new_trees) in grown {
            tops.push(top);
            trees.extend(new_trees);
        }
        drop_those_that_others_deploy(&mut trees);
        used = trees.iter().flat_map(Tree::used).cloned().collect();
    }
    tops.retain(|(source, _)| !used.contains(source));
    tops.sort_by(|a, b| a.0.cmp(&b.0));
    Walk {
        deployments: trees.into_iter().flat_map(|tree| tree.deployments).collect(),
        loose: group(sources, tops),
    }
}

/// For each environment of a root: what it renders to, and the tree of each deployer in that.
fn grow(sources: &Sources<'_>, root: &Root<'_>) -> Vec<((PathBuf, Rendered), Vec<Tree>)> {
    let of_environment = |(environment, rendered): (&PathBuf, Rendered)| {
        let tree = |deployer: &Manifest| Tree {
            source: root.path.clone(),
            deployments: follow_all(sources, deployer, rendered.doubt.clone(), environment),
        };
        let trees = rendered
            .manifests
            .par_iter()
            .filter(|it| it.deployer.is_some())
            .map(tree)
            .collect();
        ((root.path.clone(), rendered), trees)
    };
    root.render(sources).into_par_iter().map(of_environment).collect()
}

/// A deployer counts in the form in which another deploys it. Of two that deploy each other, one must stay.
fn drop_those_that_others_deploy(trees: &mut Vec<Tree>) {
    let mut users: HashMap<&PathBuf, Vec<usize>> = trees.iter().map(|tree| (&tree.source, vec![])).collect();
    for (number, tree) in trees.iter().enumerate() {
        for path in tree.used() {
            users.entry(path).and_modify(|numbers| numbers.push(number));
        }
    }
    let mut is_kept = vec![true; trees.len()];
    for (number, tree) in trees.iter().enumerate() {
        let mut others = users.get(&tree.source).into_iter().flatten();
        is_kept[number] = !others.any(|other| *other != number && is_kept[*other]);
    }
    let mut is_kept = is_kept.into_iter();
    trees.retain(|_| is_kept.next() == Some(true));
}

/// Plain files go together, so that an HPA meets its target. If they repeat an object, each folder is on its own.
fn group(sources: &Sources<'_>, tops: Vec<(PathBuf, Rendered)>) -> Vec<Rendered> {
    let (files, mut groups): (Vec<_>, Vec<_>) = tops
        .into_iter()
        .partition(|(path, _)| sources.catalog.files.contains_key(path));
    let mut met = HashSet::new();
    let mut all = files
        .iter()
        .flat_map(|(_, rendered)| &rendered.manifests)
        .filter(|it| !it.name.is_empty());
    let has_repeats = all.any(|it| !met.insert((&it.kind, &it.namespace, &it.name)));
    let mut by_folder: BTreeMap<PathBuf, Rendered> = BTreeMap::new();
    for (file, rendered) in files {
        let folder = file.parent().filter(|_| has_repeats).unwrap_or(Path::new(""));
        by_folder.entry(folder.into()).or_default().extend(rendered);
    }
    groups.extend(by_folder);
    groups.into_iter().map(|(_, rendered)| rendered).collect()
}

/// The deployments of a deployer, and of the deployers that it deploys, level by level.
fn follow_all(sources: &Sources<'_>, root: &Manifest, doubt: Option<Obstacle>, environment: &Path) -> Vec<Deployment> {
    let mut deployments = Vec::new();
    let mut met = HashSet::from([root.text.clone()]);
    let mut level = vec![(root.clone(), doubt)];
    for depth in 0..=DEEPEST {
        let follow_one = |(deployer, doubt): (Manifest, Option<Obstacle>)| {
            follow(sources, deployer).into_iter().map(move |deployment| Deployment {
                is_root: depth == 0,
                environment: (*deployment.deployer.place.file != *environment).then(|| shown(environment)),
                doubt: deployment.doubt.or(doubt.clone()),
                ..deployment
            })
        };
        let followed: Vec<Deployment> = std::mem::take(&mut level)
            .into_par_iter()
            .flat_map_iter(follow_one)
            .collect();
        for deployment in &followed {
            let Ok(rendered) = &deployment.rendered else { continue };
            // Flux's first Kustomization deploys itself.
            let is_root = |it: &Manifest| it.place == root.place && it.name == root.name;
            for inner in rendered
                .manifests
                .iter()
                .filter(|it| it.deployer.is_some() && !is_root(it))
            {
                if met.insert(inner.text.clone()) {
                    level.push((inner.clone(), rendered.doubt.clone().or(deployment.doubt.clone())));
                }
            }
        }
        deployments.extend(followed);
    }
    let too_deep = ObstacleKind::RenderFailed.because(format!("it is more than {DEEPEST} deployers deep"));
    deployments.extend(
        level
            .into_iter()
            .map(|(deployer, _)| Deployment::new(deployer, Err(too_deep.clone()))),
    );
    deployments
}

fn follow(sources: &Sources<'_>, deployer: Manifest) -> Vec<Deployment> {
    let rendered = match deployer.deployer {
        Some(Deployer::Application) => argocd::follow(sources, &deployer, &deployer.object()),
        Some(Deployer::Kustomization) => flux::follow_kustomization(sources, &deployer),
        Some(Deployer::HelmRelease) => flux::follow_release(sources, &deployer),
        Some(Deployer::ApplicationSet) => return follow_set(sources, &deployer),
        None => return vec![],
    };
    vec![Deployment::new(deployer, rendered)]
}

fn follow_set(sources: &Sources<'_>, set: &Manifest) -> Vec<Deployment> {
    let doubt = application_set::has_own_templates(set)
        .then(|| ObstacleKind::Overridden.because("a generator overrides the set's template"));
    let follow_one = |filled: Manifest| {
        let rendered = argocd::follow(sources, &filled, filled.object().field("/spec/template"));
        Deployment {
            doubt: doubt.clone(),
            ..Deployment::new(filled, rendered)
        }
    };
    application_set::expand(sources, set)
        .into_par_iter()
        .map(follow_one)
        .collect()
}

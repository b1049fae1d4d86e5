//! Works out the Applications of an ApplicationSet.

use clusternap_core::model::fields::Fields;
use serde_json::Value;

use super::generators::{Parameters, fill, generate};
use super::sources::Sources;
use crate::repository::scan::manifest::{Manifest, set};

/// A copy of the set for each Application, with its template filled in. What is not known stays a placeholder.
pub(crate) fn expand(sources: &Sources<'_>, application_set: &Manifest) -> Vec<Manifest> {
    let object = application_set.object();
    let generators = object.list("/spec/generators").iter();
    let mut all: Vec<Parameters> = generators
        .flat_map(|it| generate(sources, it, &application_set.place.file))
        .collect();
    if all.is_empty() {
        all.push(Parameters::new());
    }
    let mut bare = object.clone();
    set(&mut bare, &["spec", "generators"], Value::Null);
    let expanded = all.iter().map(|parameters| {
        let mut template = object.field("/spec/template").clone();
        fill(&mut template, parameters);
        set(&mut bare, &["spec", "template"], template);
        Manifest::new(&bare, application_set.place.clone())
    });
    expanded.collect()
}

/// Whether a generator has a template of its own, which overrides the set's.
pub(crate) fn has_own_templates(application_set: &Manifest) -> bool {
    let object = application_set.object();
    let mut generators = object
        .list("/spec/generators")
        .iter()
        .filter_map(Value::as_object)
        .flatten();
    generators.any(|(_, it)| {
        it.field("/template/spec")
            .as_object()
            .is_some_and(|spec| !spec.is_empty())
    })
}

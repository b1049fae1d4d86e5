//! An object, with the place in the repository that it comes from.

use std::path::Path;
use std::sync::Arc;

use clusternap_core::manifest::{FileError, visit_objects};
use clusternap_core::model::fields::{Fields, split_api_version};
use serde_json::Value;

pub(crate) const STANDARD_INPUT: &str = "standard input";

/// Where an object is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place {
    pub file: Arc<Path>,
    /// Among the objects of that file. `None` where the file only makes the object, as a template does.
    pub position: Option<usize>,
    pub line: usize,
}

impl Place {
    pub(crate) fn whole(file: &Path) -> Self {
        Self {
            file: file.into(),
            position: None,
            line: 1,
        }
    }

    pub(crate) fn file_name(&self) -> String {
        shown(&self.file)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

/// From the current folder, if it is inside that.
pub(crate) fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    match path.strip_prefix(here) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        inside => inside.unwrap_or(path).display().to_string(),
    }
}

/// The kinds of object that deploy other objects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deployer {
    Application,
    ApplicationSet,
    Kustomization,
    HelmRelease,
}

impl Deployer {
    fn of(object: &Value) -> Option<Self> {
        let kinds = [
            ("argoproj.io", "Application", Self::Application),
            ("argoproj.io", "ApplicationSet", Self::ApplicationSet),
            ("kustomize.toolkit.fluxcd.io", "Kustomization", Self::Kustomization),
            ("helm.toolkit.fluxcd.io", "HelmRelease", Self::HelmRelease),
        ];
        kinds
            .into_iter()
            .find(|(group, kind, _)| object.is(group, kind))
            .map(|it| it.2)
    }
}

/// One Kubernetes object, and where it is written.
#[derive(Clone, Debug)]
pub(crate) struct Manifest {
    /// JSON, which is far smaller than its tree.
    pub text: Arc<str>,
    pub group: String,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub deployer: Option<Deployer>,
    pub place: Place,
}

impl Manifest {
    pub(crate) fn new(object: &Value, place: Place) -> Self {
        Self {
            text: object.to_string().into(),
            group: split_api_version(object.text("/apiVersion")).0.into(),
            kind: object.text("/kind").into(),
            name: object.name().into(),
            namespace: object.namespace().into(),
            deployer: Deployer::of(object),
            place,
        }
    }

    pub(crate) fn read_all(file: &Path, text: &str) -> Result<Vec<Self>, FileError> {
        let whole = Place::whole(file);
        let mut manifests = Vec::new();
        visit_objects(&shown(file), text, |object, line| {
            let place = Place {
                position: Some(manifests.len()),
                line: line.unwrap_or(1),
                ..whole.clone()
            };
            manifests.push(Self::new(&object, place));
        })?;
        Ok(manifests)
    }

    pub(crate) fn object(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub(crate) fn change(&mut self, change: impl FnOnce(&mut Value)) {
        let mut object = self.object();
        change(&mut object);
        *self = Self::new(&object, self.place.clone());
    }

    /// The same object, in another place.
    pub(crate) fn placed(&self, place: Place) -> Self {
        Self { place, ..self.clone() }
    }

    /// As verdicts name a deployer.
    pub(crate) fn title(&self) -> String {
        match self.deployer {
            Some(Deployer::Application | Deployer::ApplicationSet) => format!("Application {}", self.name),
            _ if self.namespace.is_empty() => format!("{} {}", self.kind, self.name),
            _ => format!("{} {}/{}", self.kind, self.namespace, self.name),
        }
    }

    /// The namespace that a deployer sends its workloads to. Empty if it leaves that to them.
    pub(crate) fn destination(&self) -> String {
        let object = self.object();
        let named = [
            "/spec/destination/namespace",
            "/spec/template/spec/destination/namespace",
            "/spec/targetNamespace",
        ];
        let own = (self.deployer == Some(Deployer::HelmRelease)).then(|| self.namespace.clone());
        named
            .iter()
            .find_map(|field| object.optional(field))
            .or(own)
            .unwrap_or_default()
    }
}

/// Sets a field, and makes maps of whatever is in the way.
pub(crate) fn set(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    let mut inner = object;
    for key in path {
        if !inner.is_object() {
            *inner = Value::Object(serde_json::Map::new());
        }
        inner = &mut inner[*key];
    }
    *inner = value.into();
}

/// Whether something else fills this text in, or decrypts it.
pub(crate) fn has_placeholder(text: &str) -> bool {
    ["${", "{{", "ENC["].iter().any(|mark| text.contains(mark))
}

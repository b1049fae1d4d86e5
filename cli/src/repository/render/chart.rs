//! Renders a local chart with `helm template`.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::visit_objects;
use clusternap_core::model::text::some_of;

use super::chart_copy::{COPY, ChartCopy, MISSING_DEPENDENCY};
use super::rendered::Rendered;
use crate::repository::scan::bounds::Bounds;
use crate::repository::scan::manifest::{Manifest, Place, set, shown};
use crate::repository::scan::obstacle::{Obstacle, ObstacleKind};
use crate::repository::scan::tools::{Objects, Tools};

/// The mark by which a verdict knows that a workload comes from a chart.
pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";

/// What `helm template` needs to render one release of a chart.
#[derive(Default)]
pub(crate) struct Release {
    pub name: String,
    pub namespace: String,
    /// Each of these three overrides those before it.
    pub value_files: Vec<PathBuf>,
    pub values: String,
    pub flags: Vec<String>,
}

pub(crate) fn render(bounds: &Bounds, tools: &Tools, chart: &Path, release: &Release) -> Rendered {
    let mut rendered = Rendered {
        used: [vec![chart.into()], release.value_files.clone()].concat(),
        ..Rendered::default()
    };
    let place = Place::whole(&chart.join("Chart.yaml"));
    let result = ChartCopy::of(bounds, chart).map_err(failed).and_then(|mut copy| {
        rendered.used.extend(copy.local.values().cloned());
        let objects = template(bounds, tools, &mut copy, release)?;
        let placed = |(manifest, source): &(Manifest, String)| {
            manifest.placed(place_in(bounds, chart, &copy, source, &manifest.kind))
        };
        Ok(Vec::from_iter(objects.iter().map(placed)))
    });
    match result {
        Ok(manifests) => rendered.manifests = manifests,
        Err(cause) => {
            rendered.gaps.push(
                cause
                    .after(&format!("the chart {} was not rendered", shown(chart)))
                    .at(place.clone()),
            );
            rendered.needed = [chart.join("Chart.yaml"), chart.join("values.yaml")].into();
            rendered.needed.extend(release.value_files.clone());
        }
    }
    for missing in rendered.manifests.extract_if(.., |it| it.kind == MISSING_DEPENDENCY) {
        let message = format!("the chart {} lacks its dependency {}", shown(chart), missing.name);
        rendered
            .gaps
            .push(ObstacleKind::MissingDependency.because(message).at(place.clone()));
    }
    rendered.default_namespace(&release.namespace);
    rendered
}

fn failed(cause: impl ToString) -> Obstacle {
    ObstacleKind::RenderFailed.because(cause)
}

fn template(bounds: &Bounds, tools: &Tools, copy: &mut ChartCopy, release: &Release) -> Result<Objects, Obstacle> {
    // A schema can refer to any file or URL, and a packed dependency has one of its own.
    let mut arguments = Vec::from(["template", "--skip-tests", "--skip-schema-validation"].map(String::from));
    if !release.namespace.is_empty() {
        arguments.push(format!("--namespace={}", release.namespace));
    }
    let from_files = release.value_files.iter().map(|file| bounds.read_bytes(file));
    for (number, values) in from_files.chain([Ok(release.values.clone().into_bytes())]).enumerate() {
        // Helm splits a name at its commas, and fetches a part that is a URL.
        let name = format!("values-{number}.yaml");
        arguments.push(format!("--values={name}"));
        copy.files.insert(name.into(), values.map_err(failed)?);
    }
    arguments.extend(release.flags.iter().cloned());
    arguments.extend(["--".into(), release.name.clone(), format!("./{COPY}")]);
    let objects = tools.render("helm", &arguments, &copy.files, |output| parse(output, &release.name));
    objects.map_err(|cause| match cause.kind {
        // A chart may call the templates of a dependency, or read its values.
        ObstacleKind::RenderFailed if !copy.missing.is_empty() => ObstacleKind::MissingDependency.because(format!(
            "it lacks {}, and {}",
            some_of(copy.missing.iter()),
            cause.message
        )),
        _ => cause,
    })
}

fn parse(output: &str, release: &str) -> Result<Objects, Obstacle> {
    let nowhere = Place::whole(Path::new(""));
    let mut objects = Vec::new();
    for part in output.split("---\n# Source: ").skip(1) {
        let (source, text) = part.split_once('\n').unwrap_or_default();
        let read = visit_objects(source, text, |mut object, _| {
            set(&mut object, &["metadata", "annotations", RELEASE_NAME], release);
            objects.push((Manifest::new(&object, nowhere.clone()), source.to_string()));
        });
        read.map_err(failed)?;
    }
    Ok(objects.into())
}

/// `source` is Helm's name for a template. It begins with the chart's name, which need not be its folder's.
fn place_in(bounds: &Bounds, chart: &Path, copy: &ChartCopy, source: &str, kind: &str) -> Place {
    let inside = source.split_once('/').map_or(source, |(_, inside)| inside);
    let in_dependency = inside.strip_prefix("charts/").and_then(|it| it.split_once('/'));
    let local = in_dependency.and_then(|(name, inside)| Some(copy.local.get(name)?.join(inside)));
    let template = &local.unwrap_or(chart.join(inside));
    // The templates of a packed dependency are inside its archive.
    let Ok(text) = bounds.read_text(template) else {
        return Place::whole(&chart.join("Chart.yaml"));
    };
    let wanted = format!("kind: {kind}");
    Place {
        line: text.lines().position(|line| line.trim_end() == wanted).unwrap_or(0) + 1,
        ..Place::whole(template)
    }
}

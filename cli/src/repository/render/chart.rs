//! Renders a local chart with `helm template`, from a copy that holds nothing from outside the bounds.

use std::path::{Path, PathBuf};

use clusternap_core::manifest::each_object;
use clusternap_core::model::Invalid;
use clusternap_core::model::fields::Fields;
use walkdir::{DirEntry, WalkDir};

use super::rendered::Rendered;
use crate::repository::scan::bounds::{Bounds, NOT_HERE};
use crate::repository::scan::manifest::{Manifest, Place, set, shown};
use crate::repository::scan::tools::{Files, Tools};

/// The mark by which a verdict knows that a workload comes from a chart.
pub(crate) const RELEASE_NAME: &str = "meta.helm.sh/release-name";

/// The chart's folder in the copy.
const COPY: &str = "chart";
/// Helm's own limit for a packed chart.
const LIMIT_MIB: u64 = 100;
/// Symbolic links can give a few files endless names.
const MOST_FILES: usize = 50_000;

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

pub(crate) async fn render(bounds: &Bounds, tools: &mut Tools, chart: &Path, release: &Release) -> Rendered {
    let mut rendered = Rendered {
        used: [vec![chart.into()], release.value_files.clone()].concat(),
        ..Rendered::default()
    };
    match template(bounds, tools, chart, release).await {
        Ok(manifests) => rendered.manifests = manifests,
        Err(cause) => {
            let message = format!("the chart {} was not rendered: {cause}", shown(chart));
            rendered.add_gap(&Place::whole(&chart.join("Chart.yaml")), message);
        }
    }
    rendered.default_namespace(&release.namespace);
    rendered
}

async fn template(
    bounds: &Bounds,
    tools: &mut Tools,
    chart: &Path,
    release: &Release,
) -> Result<Vec<Manifest>, Invalid> {
    // A schema can refer to any file or URL, and a packed dependency has one of its own.
    let mut arguments = Vec::from(["template", "--skip-tests", "--skip-schema-validation"].map(String::from));
    if !release.namespace.is_empty() {
        arguments.push(format!("--namespace={}", release.namespace));
    }
    let mut files = copy_of(bounds, chart)?;
    let from_files = release.value_files.iter().map(|file| bounds.read_bytes(file));
    for (number, values) in from_files.chain([Ok(release.values.clone().into_bytes())]).enumerate() {
        // Helm splits a name at its commas, and fetches a part that is a URL.
        let name = format!("values-{number}.yaml");
        arguments.push(format!("--values={name}"));
        files.insert(name.into(), values?);
    }
    arguments.extend(release.flags.iter().cloned());
    arguments.extend(["--".into(), release.name.clone(), format!("./{COPY}")]);
    let output = tools.run("helm", &arguments, &files).await?;

    let mut manifests = Vec::new();
    for part in output.split("---\n# Source: ").skip(1) {
        let (source, text) = part.split_once('\n').unwrap_or_default();
        // It begins with the chart's name, which need not be its folder's.
        let file = chart.join(source.split_once('/').map_or(source, |(_, inside)| inside));
        for mut object in each_object(source, text).map_err(|error| error.to_string())? {
            set(
                &mut object,
                &["metadata", "annotations", RELEASE_NAME],
                release.name.as_str(),
            );
            manifests.push(Manifest::new(
                &object,
                place_in(bounds, chart, &file, object.text("/kind")),
            ));
        }
    }
    Ok(manifests)
}

/// The chart's files, without its hidden folders. Helm itself would follow a symbolic link to any place.
fn copy_of(bounds: &Bounds, chart: &Path) -> Result<Files, Invalid> {
    let is_hidden = |it: &DirEntry| it.depth() > 0 && it.file_name().to_string_lossy().starts_with('.');
    let is_left_out = |it: &DirEntry| is_hidden(it) && (it.file_type().is_dir() || it.file_name() == ".git");
    let entries = WalkDir::new(chart).follow_links(true).into_iter();
    let leads_out = |path: &Path| format!("{} leads to a place that is {NOT_HERE}", shown(path));
    let mut files = Files::new();
    let mut size = 0;
    for (number, entry) in entries.filter_entry(|it| !is_left_out(it)).enumerate() {
        let entry = entry.map_err(|error| match error.path() {
            Some(path) if !bounds.contains(path) => leads_out(path),
            _ => error.to_string(),
        })?;
        let path = entry.path();
        if !bounds.contains(path) {
            return Err(leads_out(path).into());
        }
        size += entry.metadata().map_or(0, |it| it.len());
        if size > LIMIT_MIB << 20 || number > MOST_FILES {
            return Err(format!("its folder holds more than {LIMIT_MIB} MiB or {MOST_FILES} files").into());
        }
        if entry.file_type().is_file() {
            let name = Path::new(COPY).join(path.strip_prefix(chart).unwrap_or(Path::new("")));
            files.insert(name, bounds.read_bytes(path)?);
        }
    }
    Ok(files)
}

fn place_in(bounds: &Bounds, chart: &Path, template: &Path, kind: &str) -> Place {
    // A dependency's templates are inside its archive.
    let Ok(text) = bounds.read_text(template) else {
        return Place::whole(&chart.join("Chart.yaml"));
    };
    let wanted = format!("kind: {kind}");
    Place {
        line: text.lines().position(|line| line.trim_end() == wanted).unwrap_or(0) + 1,
        ..Place::whole(template)
    }
}

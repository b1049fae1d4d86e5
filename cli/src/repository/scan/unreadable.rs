//! A file that is not YAML. Whether that is a fault depends on whether a deployer reads the file.

use std::sync::LazyLock;

use clusternap_core::manifest::FileError;
use regex::Regex;

/// `%NAME%`, `@NAME@`, `<% … %>` or `{# … #}`, which a script fills in or removes.
static SCRIPT_MARK: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| Regex::new(r"%\w+%|@\w+@|<%|\{#"));
static DEPLOYER_KIND: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r#"kind"?: *["']?(?:Application|ApplicationSet|Kustomization|HelmRelease)\b"#));

/// A file that could not be read or parsed.
#[derive(Clone)]
pub(crate) struct Unreadable {
    pub error: FileError,
    /// It is a Go or Jinja template.
    pub is_template: bool,
    /// It has marks for a script to fill in.
    pub has_script_marks: bool,
    /// It may be a deployer, which would deploy other files.
    pub names_a_deployer: bool,
}

impl Unreadable {
    /// `text` is empty if the file could not be read at all.
    pub(crate) fn new(error: FileError, text: &str) -> Self {
        Self {
            error,
            is_template: is_template(text),
            has_script_marks: SCRIPT_MARK.as_ref().is_ok_and(|it| it.is_match(text)),
            names_a_deployer: names_a_deployer(text),
        }
    }
}

/// Whether a text, which need not be YAML, has the `kind` of a deployer in it.
pub(crate) fn names_a_deployer(text: &str) -> bool {
    DEPLOYER_KIND.as_ref().is_ok_and(|it| it.is_match(text))
}

/// The marks must stand where YAML has no use for them: a broken file may well have some inside a string.
fn is_template(text: &str) -> bool {
    text.lines().any(|line| {
        let line = line.trim_start_matches([' ', '-']);
        let value = line.split_once(": ").map_or(line, |(_, value)| value.trim_start());
        [line, value]
            .iter()
            .any(|it| it.starts_with("{{") || it.starts_with("{%"))
    })
}

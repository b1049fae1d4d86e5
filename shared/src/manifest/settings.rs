//! Reads ClusterNap's own YAML into types. It is stricter than the reader of manifests: a key may not repeat.

use serde::de::DeserializeOwned;

use super::error::FileError;
use super::outline::MOST_LEVELS;
use super::values::MOST_ALIASED_NODES;
use crate::model::text::did_you_mean;

/// Enough for `MOST_LEVELS`, which a thread's usual 2 MiB is not. Only what is used takes memory.
const STACK_BYTES: usize = 32 << 20;

/// The library's defaults refuse much valid YAML. The caller has capped the bytes, so only nesting and what aliases
/// can multiply need a limit here.
fn options(text: &str) -> serde_saphyr::Options {
    let most_nodes = 2 * text.len() + MOST_ALIASED_NODES;
    let mut budget = serde_saphyr::Budget::default();
    budget.max_documents = usize::MAX;
    budget.max_aliases = usize::MAX;
    budget.max_anchors = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.enforce_alias_anchor_ratio = false;
    budget.max_depth = MOST_LEVELS;
    budget.max_nodes = most_nodes;
    budget.max_events = 2 * most_nodes;
    budget.max_recorded_anchor_events = 2 * most_nodes;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = text.len() + MOST_ALIASED_NODES;
    options.alias_limits.max_replay_stack_depth = MOST_LEVELS;
    // Comments that are kept have budgets of their own, such as 32 in a row.
    options.emit_comments = false;
    // A short commit hash such as 12e4567 reads as a number that overflows.
    options.non_finite_float_policy = serde_saphyr::options::NonFiniteFloatPolicy::AsString;
    options.ignore_binary_tag_for_string = true;
    options.with_snippet = false;
    options
}

/// Every document of a YAML stream that is not empty.
pub(crate) fn documents<T: DeserializeOwned + Send>(file: &str, text: &str) -> Result<Vec<T>, FileError> {
    on_a_deep_stack(file, || {
        let mut options = options(text);
        // `null` and `~` are valid keys.
        options.null_as_string = true;
        read(file, text, options)
    })
}

/// The same for a file of settings, in which a string that is left empty is a mistake.
pub(crate) fn documents_of_settings<T: DeserializeOwned + Send>(file: &str, text: &str) -> Result<Vec<T>, FileError> {
    on_a_deep_stack(file, || read(file, text, options(text)))
}

fn on_a_deep_stack<T: Send>(file: &str, parse: impl FnOnce() -> Result<T, FileError> + Send) -> Result<T, FileError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, parse);
        thread
            .map_err(|error| FileError::new(file, None, format!("cannot start a thread to read it: {error}")))?
            .join()
            .unwrap_or_else(|_| Err(FileError::new(file, None, "the YAML parser crashed on it")))
    })
}

fn read<T: DeserializeOwned>(file: &str, text: &str, options: serde_saphyr::Options) -> Result<Vec<T>, FileError> {
    // Text that was copied from a web page or a chat has no-break spaces, which YAML takes for letters.
    let text = text.replace(['\u{a0}', '\u{202f}', '\u{2007}'], " ");
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        let cause = match error.without_snippet() {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                match did_you_mean(field, expected.iter().copied()) {
                    hint if hint.is_empty() => {
                        format!("unknown key `{field}`; the keys here are {}", expected.join(", "))
                    }
                    hint => format!("unknown key `{field}`{hint}"),
                }
            }
            other => {
                let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                text.rsplit_once(" at line ")
                    .map_or(text.as_str(), |(cause, _)| cause)
                    .to_string()
            }
        };
        FileError::new(file, error.location().map(|location| location.line()), cause)
    })
}

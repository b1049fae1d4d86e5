//! Small helpers for text that people wrote or will read.

use std::io::Read;
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::model::Invalid;

/// What a secret in an address looks like, each with what is shown in its place.
static SECRETS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let patterns = [
        // A password may hold any character, so it runs to the word's last `@`. A port before a path is no password.
        (r"://[^\s/:]*:(?:[0-9]*[^\s0-9/]|/)\S*@", "://***@"),
        (r"://[^\s/]+@", "://***@"),
        // An address with no scheme, where a message quotes it. An image's digest also follows an `@`.
        (r"`[^\s`/:]+:[^\s`/]+@([^\s`:@]+(?::[0-9]{1,5})?[/`])", "`***@$1"),
        (
            r#"(?i)([?&][a-z_-]*(?:password|secret|token|key|sig|signature))=[^\s&`"')]+"#,
            "$1=***",
        ),
    ];
    let compile = |(pattern, shown)| Some((Regex::new(pattern).ok()?, shown));
    patterns.into_iter().filter_map(compile).collect()
});

/// The candidates that `word` is probably a slip for, nearest first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let mut scored: Vec<(f64, &str)> = candidates
        .into_iter()
        .map(|candidate| {
            let lower = candidate.to_lowercase();
            let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&word, other);
            let last_part = lower.rsplit('/').next().unwrap_or_default();
            let contained = if word.len() > 2 && lower.contains(&word) {
                0.7
            } else {
                0.0
            };
            (likeness(&lower).max(likeness(last_part)).max(contained), candidate)
        })
        .filter(|(score, _)| *score >= 0.6)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(3).map(|(_, candidate)| candidate).collect()
}

/// A sentence to append to an error, or nothing when no candidate is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates)
        .first()
        .map(|best| format!("; did you mean `{best}`?"))
        .unwrap_or_default()
}

/// Hides the passwords and tokens of the URLs in a message.
pub(crate) fn without_secrets(text: &str) -> String {
    let mut text = text.to_string();
    // Nearly all text has neither, and then no pattern is compiled.
    if text.contains('@') || (text.contains('?') && text.contains('=')) {
        for (pattern, shown) in SECRETS.iter() {
            text = pattern.replace_all(&text, *shown).into_owned();
        }
    }
    text
}

/// Whether a character is invisible, and reorders, hides or breaks the text around it.
pub fn is_deceptive(c: char) -> bool {
    matches!(
        c,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    )
}

/// Whether GitHub Actions or Azure Pipelines could take this line of a job's output for a command.
pub fn is_ci_command(line: &str) -> bool {
    line.trim_start().starts_with("::") || line.contains("##[") || line.contains("##vso[")
}

/// Makes text one line that only reads as text: no terminal, log viewer or CI runner obeys any of it.
pub(crate) fn inert(text: &str) -> String {
    let replace = |c: char| match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        c if c.is_control() || is_deceptive(c) => '\u{fffd}',
        c => c,
    };
    let line: String = text.chars().map(replace).collect();
    if !is_ci_command(&line) {
        return line;
    }
    let line = line.replace("##[", "## [").replace("##vso[", "## vso[");
    if line.trim_start().starts_with("::") {
        line.replacen("::", ": :", 1)
    } else {
        line
    }
}

/// Text from a person, a file or a cluster as it may be shown: one inert line with no secret in it.
pub fn printable(text: &str) -> String {
    inert(&without_secrets(text))
}

/// The way to quote foreign text in a message: printable, and at most `most` characters long.
pub fn shorten(text: &str, most: usize) -> String {
    // In this order, because what is left of a URL that was cut may no longer look like one.
    truncate(&printable(text), most)
}

/// Only cuts, so it is for text that is safe already.
pub fn truncate(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.into();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// `1 workload`, `2 workloads`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few of a list, and how many more there are.
pub fn some_of<T: std::fmt::Display>(items: impl ExactSizeIterator<Item = T>) -> String {
    let more = items.len().saturating_sub(5);
    let shown = items
        .take(5)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    if more == 0 {
        shown
    } else {
        format!("{shown} and {more} more")
    }
}

/// A short fingerprint that is the same in every release.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes.as_ref())[..8])
}

/// An error with the causes beneath it, which is where network libraries say what went wrong.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    shorten(&text, 500)
}

pub(crate) fn read_bytes(source: impl Read, limit_mib: u64) -> Result<Vec<u8>, Invalid> {
    let mut bytes = Vec::new();
    source
        .take((limit_mib << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit_mib << 20 {
        return Err(format!("larger than the limit of {limit_mib} MiB").into());
    }
    Ok(bytes)
}

/// Reads at most `limit_mib` of UTF-8, or of UTF-16 with a byte-order mark.
pub fn read_text(source: impl Read, limit_mib: u64) -> Result<String, Invalid> {
    match encoding_rs::UTF_8.decode(&read_bytes(source, limit_mib)?) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err("not UTF-8 text; save it as UTF-8".into()),
    }
}

/// Reads a text file of at most `limit_mib` MiB.
pub fn read_file(path: &std::path::Path, limit_mib: u64) -> Result<String, Invalid> {
    read_text(std::fs::File::open(path).map_err(|error| error.to_string())?, limit_mib)
}

/// The message for a name that is not among the known ones, with the most similar as a suggestion.
pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> String {
    format!(
        "there is no {what} named `{name}`{}",
        did_you_mean(name, known.map(String::as_str))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_words() {
        assert_eq!(nearest("timezon", ["awake", "timezone"]), ["timezone"]);
        assert_eq!(nearest("berlin", ["Europe/Berlin", "Asia/Tokyo"]), ["Europe/Berlin"]);
        assert!(nearest("zebra", ["awake", "timezone"]).is_empty());
    }

    #[test]
    fn foreign_text_becomes_one_line_that_nothing_obeys() {
        for (text, expected) in [
            ("a\x1b[2Jb\u{9b}", "a\u{fffd}[2Jb\u{fffd}"),
            ("a\n::error::b\r\u{2028}c", "a ::error::b  c"),
            ("\n\u{a0}::error::b", " \u{a0}: :error::b"),
            (":::error::b", ": ::error::b"),
            (
                "a ###[error]b ##vso[task.complete]",
                "a ### [error]b ## vso[task.complete]",
            ),
            ("a\u{202e}b\u{2066}c", "a\u{fffd}b\u{fffd}c"),
            (
                "Zoë, דנה, 👩\u{200d}💻 at [::1] in #ops",
                "Zoë, דנה, 👩\u{200d}💻 at [::1] in #ops",
            ),
        ] {
            assert_eq!(printable(text), expected);
            assert_eq!(shorten(expected, 100), expected);
        }
    }

    #[test]
    fn the_secrets_of_urls_are_hidden() {
        for (text, expected) in [
            ("`https://me:pw@a.test/x` is wrong", "`https://***@a.test/x` is wrong"),
            ("postgres://me@corp:p/w@#d@db:5432/app", "postgres://***@db:5432/app"),
            ("redis://:/pw@cache", "redis://***@cache"),
            ("https://me:1234@a.test", "https://***@a.test"),
            ("https://a-token@a.test", "https://***@a.test"),
            ("`me:pw@prometheus:9090`", "`***@prometheus:9090`"),
            (
                "(https://a.test/?a=1&api_key=pw&b=2)",
                "(https://a.test/?a=1&api_key=***&b=2)",
            ),
        ] {
            assert_eq!(printable(text), expected);
            assert_eq!(printable(expected), expected);
        }
        for harmless in [
            "ask sam@example.com, or see https://a.test/@sam",
            "oci://registry.test:5000/app@sha256:12ab",
            "cannot pull `nginx:1.25@sha256:12ab`",
            "held by ci:sam@example.com",
        ] {
            assert_eq!(printable(harmless), harmless);
        }
    }

    #[test]
    fn a_cut_leaves_no_part_of_a_password() {
        assert_eq!(shorten("https://me:a-long-password@a.test/x", 16), "https://***@a.t…");
    }

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        assert_eq!(read_text(&b"\xef\xbb\xbfa"[..], 1).unwrap(), "a");
        assert_eq!(read_text(&b"\xff\xfea\0"[..], 1).unwrap(), "a");
        assert!(
            read_text(std::io::repeat(b'a'), 1)
                .unwrap_err()
                .to_string()
                .contains("limit of 1 MiB")
        );
    }
}

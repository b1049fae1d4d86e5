//! Small helpers for text that people wrote or will read.

use std::io::Read;

use aws_lc_rs::digest;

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

/// Replaces control characters, so that text from a cluster cannot drive a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c })
        .collect()
}

pub fn shorten(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.into();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// `1 workload`, `2 workloads`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// A short fingerprint that is the same in every release.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&digest::digest(&digest::SHA256, bytes.as_ref()).as_ref()[..8])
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

pub(crate) fn read_bytes(source: impl Read, limit_mib: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source
        .take((limit_mib << 20) + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit_mib << 20 {
        return Err(format!("larger than the limit of {limit_mib} MiB"));
    }
    Ok(bytes)
}

/// Reads at most `limit_mib` of UTF-8, or of UTF-16 with a byte-order mark.
pub fn read_text(source: impl Read, limit_mib: u64) -> Result<String, String> {
    match encoding_rs::UTF_8.decode(&read_bytes(source, limit_mib)?) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err("not UTF-8 text; save it as UTF-8".into()),
    }
}

pub fn read_file(path: &std::path::Path, limit_mib: u64) -> Result<String, String> {
    read_text(std::fs::File::open(path).map_err(|error| error.to_string())?, limit_mib)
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
    fn escape_sequences_do_not_survive() {
        assert_eq!(printable("a\x1b[2Jb"), "a\u{fffd}[2Jb");
    }

    #[test]
    fn byte_order_marks_choose_the_encoding() {
        assert_eq!(read_text(&b"\xef\xbb\xbfa"[..], 1).unwrap(), "a");
        assert_eq!(read_text(&b"\xff\xfea\0"[..], 1).unwrap(), "a");
        assert!(
            read_text(std::io::repeat(b'a'), 1)
                .unwrap_err()
                .contains("limit of 1 MiB")
        );
    }
}

//! The top-level keys of a file that is not valid YAML as a whole.

/// The lines of one top-level key.
pub(crate) fn block(text: &str, key: &str) -> String {
    let is_its = |block: &String| {
        block
            .strip_prefix(key)
            .is_some_and(|rest| rest.trim_start().starts_with(':'))
    };
    blocks(text).into_iter().find(is_its).unwrap_or_default()
}

/// The lines of each top-level key.
pub(crate) fn blocks(text: &str) -> Vec<String> {
    let mut found = vec![String::new()];
    for line in text.lines().filter(|line| line.trim_end() != "---") {
        match found.last_mut() {
            Some(last) if is_inside_a_block(line) => last.extend([line, "\n"]),
            _ => found.push(format!("{line}\n")),
        }
    }
    found
}

fn is_inside_a_block(line: &str) -> bool {
    line.is_empty() || line.starts_with([' ', '\t', '-', '#', ']', '}'])
}

//! Finds a password under a key that is not meant for one. Names and paths are shown and stored as they are written.

use serde_json::Value;
use url::Url;

use crate::manifest::FileError;
use crate::manifest::settings::documents;

/// Fails when a URL with a password stands anywhere but under a key named `url`.
pub(crate) fn check(file: &str, text: &str) -> Result<(), FileError> {
    if !text.contains('@') {
        return Ok(());
    }
    let documents = documents::<Value>(file, text).unwrap_or_default();
    let Some(found) = documents.iter().find_map(misplaced) else {
        return Ok(());
    };
    let line = (1..).zip(text.lines()).find(|(_, line)| line.contains(found));
    let cause = "this is a URL with a password, which belongs only under `url` in `traffic` or `notify`";
    Err(FileError::new(file, line.map(|(number, _)| number), cause))
}

fn misplaced(value: &Value) -> Option<&str> {
    let has_password = |text: &str| Url::parse(text).is_ok_and(|url| url.password().is_some());
    match value {
        Value::String(text) if has_password(text) => Some(text),
        Value::Array(items) => items.iter().find_map(misplaced),
        Value::Object(fields) => fields.iter().find_map(|(key, value)| match key.as_str() {
            "url" => None,
            key if has_password(key) => Some(key),
            _ => misplaced(value),
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::config::settings::Config;

    #[test]
    fn a_password_is_taken_only_under_url() {
        for (template, is_valid) in [
            ("traffic: {preset: traefik, url: 'URL'}", true),
            ("notify: [{url: 'URL'}]", true),
            ("installation: URL", false),
            ("prices: {currency: 'URL'}", false),
            ("access: {wake: ['URL']}", false),
            ("schedules: {'URL': {timezone: UTC, awake: always}}", false),
            ("clusters: [{name: dev, kubeconfig: {path: 'URL'}}]", false),
        ] {
            let text = template.replace("URL", "https://me:hunter2@a.test");
            let config = Config::parse(&text, "file".as_ref(), "local");
            assert_eq!(config.error.is_none(), is_valid, "{template}");
            assert!(!format!("{config:?}").contains("hunter2"), "{template}");
        }
    }
}

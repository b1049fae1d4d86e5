use chrono::TimeDelta;

use super::*;
use crate::model::{CommandKind, Namespace, Time};

const FILE: &str = "\
schedules:
  office: {timezone: UTC, awake: [Mon-Fri 08:00-20:00]}
namespaces:
  - match: {names: [open]}
    schedule: office
  - match: {names: ['*']}
    schedule: office
    access: {wake: [U0TEAM], maxWake: 2h}
access:
  wake: [U0TEAM, U0OPS]
  maxWake: 8h
";

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("clusternap.yaml"), "local")
}

fn load(text: &str) -> (Config, Option<LastValid>) {
    let path = std::env::temp_dir().join(format!("clusternap-{}.yaml", crate::model::command::new_id()));
    std::fs::write(&path, text).unwrap();
    let loaded = Config::load_and_keep(&path, "local");
    assert_eq!(Config::load(&path, "local").error, loaded.0.error);
    std::fs::remove_file(path).unwrap();
    loaded
}

/// Who of three people may wake the namespace, and for how many hours.
fn wakers(config: &Config, name: &str) -> (String, i64) {
    let namespace = Namespace {
        name: name.into(),
        ..Namespace::default()
    };
    let kind = CommandKind::Wake {
        namespace: name.into(),
        until: Time::UNIX_EPOCH + TimeDelta::minutes(1),
    };
    let needed = config
        .requirement("dev", &kind, Some(&namespace), Time::UNIX_EPOCH)
        .unwrap();
    let mut people = vec!["U0TEAM", "U0OPS", "U0STRANGER"];
    people.retain(|it| needed.lists.iter().all(|list| list.contains(&it.to_string())));
    (
        people.join(" "),
        config.max_wake("dev", name, Some(&namespace)).num_hours(),
    )
}

fn assert_lists_are_in_force(config: &Config, case: &str) {
    assert!(config.error.is_some(), "{case}");
    assert_eq!(wakers(config, "open"), ("U0TEAM U0OPS".into(), 8), "{case}");
    assert_eq!(wakers(config, "shop"), ("U0TEAM".into(), 2), "{case}");
}

#[test]
fn a_broken_file_keeps_its_access_lists() {
    for (from, to) in [
        ("timezone", "timzone"),
        ("20:00]}", "20:00"),
        ("schedule: office", "shedule: office"),
        ("\naccess:", "\nacess:"),
        ("    access:", "    acces:"),
        ("namespaces:", "namespace:"),
        ("  wake: [U0TEAM, U0OPS]", "  wkae: [U0TEAM, U0OPS]"),
        ("maxWake: 8h", "maxwake: 8h"),
        ("names: ['*']", "name: ['*']"),
        ("U0OPS]", "U0OPS, '@sam']"),
        ("\naccess:", "\n---\naccess:"),
    ] {
        assert_lists_are_in_force(&parse(&FILE.replace(from, to)), to);
    }
    let config = parse(&FILE.replace("8h", "8 parsecs"));
    assert_eq!(wakers(&config, "open"), ("U0TEAM U0OPS".into(), 1));
}

#[test]
fn lists_that_cannot_be_read_let_nobody_in() {
    for (from, to) in [
        ("U0OPS]", "U0OPS"),
        ("\naccess:", "\npermissions:"),
        ("\naccess:\n", "\n"),
        ("  wake: [U0TEAM, U0OPS]", "  who: [U0TEAM, U0OPS]"),
        ("names: ['*']", "names: ['^shop$']"),
        ("8h\n", "8h\naccess: {}\n"),
    ] {
        assert_eq!(
            wakers(&parse(&FILE.replace(from, to)), "shop"),
            (String::new(), 1),
            "{to}"
        );
    }
    assert_eq!(wakers(&load("").0, "shop"), (String::new(), 1));
}

#[test]
fn the_last_valid_file_decides_while_the_file_is_broken() {
    let restricted = load(FILE).1.unwrap();
    let open = load("schedules: {wake: {awake: always}}").1.unwrap();
    for broken in ["", "schedules: [", "access: {wake: [U0STRANGER], typo: 1}"] {
        let mut config = load(broken).0;
        config.fall_back_on(&restricted);
        assert_lists_are_in_force(&config, broken);
        config = load(broken).0;
        config.fall_back_on(&open);
        assert_eq!(
            wakers(&config, "shop"),
            ("U0TEAM U0OPS U0STRANGER".into(), 72),
            "{broken}"
        );
    }
}

#[test]
fn an_emptied_file_is_broken_and_leads_to_no_cluster() {
    for text in [
        "",
        " \n",
        "# rendered by a script\n",
        "---\n# nothing\n---\n",
        "\u{feff}",
        "null\n",
    ] {
        let config = load(text).0;
        assert!(config.error.is_some() && config.clusters.is_empty(), "{text:?}");
    }
    let config = load("{}").0;
    assert!(config.error.is_none() && config.uses_current_context());
}

#[test]
fn a_long_comment_does_not_break_the_file() {
    let text = FILE.replace("namespaces:\n", &format!("namespaces:\n{}", "  # a note\n".repeat(100)));
    assert_eq!(load(&text).0.error, None);
}

use super::*;

#[test]
fn reads_every_shape_of_file() {
    for text in [
        "kind: A\n---\nkind: B\n",
        "---\n---\n# Source: empty\n---\r\nkind: A\r\n---\r\nkind: B\r\n---\n",
        "kind: List\nitems: [{kind: A}, {kind: List, items: [{kind: B}]}]",
        r#"{"kind": "List", "items": [{"kind": "A"}, {"kind": "B"}]}"#,
        r#"[{"kind": "A"}, {"kind": "B"}]"#,
        "replicaCount: 3\n---\njust words\n---\nkind: AList\nitems: [{}]\n---\nkind: B",
    ] {
        let found = objects("f", text).unwrap();
        assert_eq!(
            found.iter().map(|object| object.text("/kind")).collect::<Vec<_>>(),
            ["A", "B"],
            "{text}"
        );
    }
}

#[test]
fn a_broken_file_gets_its_name_and_line() {
    let error = objects("web.yaml", "kind: A\n---\nkind: B\nspec:\n  a: 1\n b: 2\n").unwrap_err();
    assert!(error.to_string().starts_with("web.yaml:6: "), "{error}");
}

#[test]
fn a_slip_in_a_known_kind_is_not_taken_for_an_unknown_one() {
    assert!(
        objects("f", "{apiVersion: apps/v1, kind: deployment}")
            .unwrap_err()
            .cause
            .ends_with("did you mean `Deployment`?")
    );
}

#[test]
fn valid_yaml_is_read_whatever_its_style() {
    let lines = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let comments = lines(200, &|n| format!("  # note {n}\n"));
    let cases = [
        ("comments before a list", format!("list:\n{comments}  - a\n")),
        ("comments in an item", format!("list:\n  -\n{comments}    a: 1\n")),
        ("comments in brackets", format!("list: [\n{comments}  a]\n")),
        (
            "one anchor, often used",
            format!("a: &a x\nlist:\n{}", lines(51_000, &|_| "- *a\n".into())),
        ),
        (
            "many anchors",
            format!("list:\n{}", lines(51_000, &|n| format!("- &a{n} x\n"))),
        ),
        (
            "many merges",
            format!("a: &a {{b: 1}}\nlist:\n{}", lines(10_100, &|_| "- <<: *a\n".into())),
        ),
        (
            "a deep schema",
            format!("a: {}1{}", "{a: ".repeat(118), "}".repeat(118)),
        ),
        ("numbers that JSON lacks", "list: [.inf, .nan, 12e4567]".into()),
        ("bytes that are no text", "a: !!binary /w==".into()),
        ("keys that are no strings", "a: {null: 1, 2: 2, true: 3}".into()),
        ("a tag of another tool", "a: !Ref b".into()),
    ];
    let is_read = |text: &str| objects("f", &format!("kind: A\n{text}")).map(|found| found.len());
    let refused: Vec<_> = cases
        .iter()
        .map(|(name, text)| (name, is_read(text)))
        .filter(|it| it.1 != Ok(1))
        .collect();
    assert_eq!(refused, []);
}

#[test]
fn nesting_past_the_limit_is_refused_and_not_passed_over() {
    let text = format!("kind: A\na: {}1{}", "[".repeat(200), "]".repeat(200));
    assert!(objects("f", &text).is_err());
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let text = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    assert!(objects("bomb.yaml", &text).is_err());
}

#[test]
fn what_kubectl_accepts_has_the_value_that_kubectl_gives_it() {
    use serde_json::json;
    for (text, expected) in [
        ("x: 1\nx: 2", json!(2)),
        ("x: \"a\"#note", json!("a")),
        ("x: [a]#note", json!(["a"])),
        ("x: |#note\n  a\n", json!("a\n")),
        ("x: |\n  a", json!("a\n")),
        ("x: [-, a]", json!(["-", "a"])),
        ("x: {\n\t\"a\": 1\n}", json!({"a": 1})),
        ("x: 1\n---#note\nx: 2", json!(2)),
        (
            "x: [yes, Off, 'yes', !!str no, ~]",
            json!([true, false, "yes", "no", null]),
        ),
        (
            "x: [0644, 0x1f, 1_000, -3, 0, 1.5, 12:30, 1.2.3]",
            json!([420, 31, 1000, -3, 0, 1.5, "12:30", "1.2.3"]),
        ),
        ("a: &a {p: 1, q: 1}\nx: {<<: *a, q: 2}", json!({"p": 1, "q": 2})),
        ("{\"x\": 1}\n{\"x\": \"\\ud83d\\ude00\"}", json!("😀")),
    ] {
        let found = documents("f", text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(found.last().unwrap()["x"], expected, "{text}");
    }
}

#[test]
fn each_object_has_its_line() {
    let mut lines = Vec::new();
    let text = "# é\nkind: A\n---#note\nkind: List\nitems:\n- kind: B\n\n- kind: C\n";
    visit_objects("f", text, |_, line| lines.push(line)).unwrap();
    assert_eq!(lines, [Some(2), Some(6), Some(8)]);
}

#[test]
fn a_no_break_space_is_named() {
    let error = objects("f", "kind: A\nspec:\u{a0}\n  a: 1\n").unwrap_err();
    assert!(error.cause.contains("line 2 has a no-break space"), "{error}");
}

#[test]
fn aliases_cannot_multiply_a_long_string_or_the_depth() {
    let wide = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000));
    let deep: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for text in [wide, format!("a0: &a0 x\n{deep}")] {
        assert!(
            documents("f", &text)
                .unwrap_err()
                .cause
                .contains("too large or too deep")
        );
    }
}

#[test]
fn only_a_tag_before_a_comma_crashes_the_parser_and_that_is_an_error() {
    let pieces = [
        "a", ": ", ":", "\n", "\r\n", " ", "\t", "- ", "? ", "[", "]", "{", "}", ",", "|", ">", "+", "2", "#", "'",
        "\"", "\\", "\\u", "&a", "*a", "!", "!<", "%", "%YAML ", "%TAG ", "---", "...", "<<", "é", "\u{feff}",
        "\u{85}", "\0",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..9))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let cause = documents("f", &text).err().map(|error| error.cause);
        let has_a_tag_and_a_comma = text.split_once('!').is_some_and(|(_, rest)| rest.contains(','));
        assert!(
            has_a_tag_and_a_comma || !cause.is_some_and(|it| it.contains("crashed")),
            "{text:?}"
        );
    }
}

use super::*;
use crate::model::manifest::objects;

fn namespace(annotations: &str) -> String {
    format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: shop, annotations: {{{annotations}}}}}}}\n---\n")
}

fn deployment(name: &str, annotations: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, namespace: shop, annotations: {{{annotations}}}}}}}\n---\n"
    )
}

fn import(text: &str, dialect: Option<Dialect>) -> Result<Import, String> {
    translate(&objects("", text).unwrap(), dialect)
}

const OFFICE: &str = "downscaler/uptime: Mon-Fri 08:00-20:00 UTC";

#[test]
fn the_dialect_is_asked_for_only_where_it_matters() {
    assert!(
        import(&namespace(OFFICE), None)
            .unwrap()
            .config
            .contains("Mon-Fri 08:00-20:00")
    );
    let wrapping = namespace("downscaler/downtime: Mon-Fri 20:00-08:00 UTC");
    assert!(import(&wrapping, None).unwrap_err().contains("--dialect"));
    let controller = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: ops}, spec: {template: {spec: {containers: [{image: x/gokubedownscaler:1}]}}}}";
    assert_eq!(
        import(&format!("{wrapping}{controller}"), None),
        import(&wrapping, Some(Dialect::Go))
    );
}

#[test]
fn the_controllers_own_settings_count() {
    let container = "{image: py-kube-downscaler, args: ['--exclude-namespaces=sho', --grace-period, '60'], envFrom: [{configMapRef: {name: env}}]}";
    let controller = format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: d, namespace: ops}}, spec: {{template: {{spec: {{containers: [{container}]}}}}}}}}\n---\n\
         {{apiVersion: v1, kind: ConfigMap, metadata: {{name: env, namespace: ops}}, data: {{DEFAULT_UPTIME: '07:00-19:00', DEFAULT_TIMEZONE: Asia/Tokyo, DEFAULT_WEEKFRAME: Mon-Sat}}}}"
    );
    let text = namespace("") + &controller;
    let python = import(&text, None).unwrap();
    assert!(
        python.config.contains("Mon-Sat 07:00-19:00")
            && python.config.contains("Asia/Tokyo")
            && python.untranslated.concat().contains("grace-period=60")
    );
    // Go's patterns match anywhere in the name.
    assert!(!import(&text, Some(Dialect::Go)).unwrap().config.contains("shop"));
}

#[test]
fn what_cannot_be_translated_is_listed_and_never_guessed() {
    let green = |spec: &str| {
        format!(
            "{{apiVersion: kube-green.com/v1alpha1, kind: SleepInfo, metadata: {{name: s, namespace: shop}}, spec: {{weekdays: 1-5, sleepAt: '20:00', {spec}}}}}"
        )
    };
    for (text, note, has_rule) in [
        (
            namespace("downscaler/uptime: 2027-01-04T08:00:00+00:00-2027-01-05T08:00:00+00:00"),
            "dated span",
            false,
        ),
        (
            namespace("downscaler/downscale-period: Mon-Fri 20:00-21:00 UTC"),
            "nothing that wakes it",
            false,
        ),
        (
            namespace(&format!(
                "{OFFICE}, downscaler/downtime: Mon-Mon 09:00-10:00 Asia/Tokyo"
            )),
            "mix time zones",
            false,
        ),
        (
            namespace(&format!("{OFFICE}, downscaler/downtime-replicas: '1'")),
            "downtime-replicas=1 has no equivalent",
            true,
        ),
        (
            namespace(OFFICE) + &deployment("a", "") + &deployment("b", "downscaler/uptime: always"),
            "Deployment/b: it has hours of its own",
            true,
        ),
        (
            deployment("a", OFFICE) + &deployment("b", &format!("{OFFICE}, downscaler/exclude-until: 2027-01-04")),
            "exclude-until",
            true,
        ),
        (green(""), "never wakes", false),
        (
            green("wakeUpAt: '08:00', excludeRef: [{kind: Deployment, name: db}]"),
            "excludeRef",
            true,
        ),
    ] {
        let result = import(&text, Some(Dialect::Python)).unwrap();
        assert!(
            result.untranslated.concat().contains(note) && result.config.contains("shop") == has_rule,
            "{text}: {result:?}"
        );
    }
}

#[test]
fn kube_greens_older_keys_win() {
    let newer = json!({"Deployment.apps": {"web": r#"{"spec":{"replicas":9}}"#}, "CronJob.batch": {"job": r#"{"spec":{"suspend":null}}"#}});
    let data = json!({"original-resource-info": newer.to_string(), "deployment-replicas": r#"[{"name": "web", "replicas": 3}]"#});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sleepinfo-s", "namespace": "shop"}, "stringData": data});
    let originals: Vec<Value> = translate(&[secret], None)
        .unwrap()
        .asleep
        .into_iter()
        .map(|sleeper| sleeper.original)
        .collect();
    assert_eq!(originals, [Value::Null, json!(3)]);
}

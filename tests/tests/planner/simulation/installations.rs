//! The installations that share the cluster: a stack, a laptop with the same file, and perhaps one with another file.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use chrono::TimeDelta;
use clusternap_core::config::endpoint::Eks;
use clusternap_core::config::{Config, Endpoint};
use clusternap_core::model::asset::AssetKind;
use clusternap_core::model::{Clock, ReconcileRequest, Trigger};
use clusternap_core::reconciler::{Limits, Reconciler, RunReport};
use clusternap_tests::aws::no_aws;
use clusternap_tests::process::lock;

use super::api::{Network, SharedWorld};
use super::cloud;

pub const STACK: &str = "acme";
pub const LAPTOP: &str = "local";
pub const OTHER: &str = "other";

const CLUSTER: &str = "clusters: [{name: dev, kubeconfig: {path: unused}}]
slack: {channel: '#ops'}
traffic: {query: 'requests[$window]', service: 'monitoring/prometheus:9090'}";

/// The other installation has hours of its own for both namespaces, and knows of no dry run, dependency or added kind.
const OTHER_FILE: &str = "schedules: {late: {timezone: UTC, awake: ['09:00-23:00']}}
namespaces:
- {match: {names: [shop]}, schedule: '07:00-21:00 UTC', workloads: [{match: {names: [db]}, schedule: late}]}
- {match: {names: [base]}, schedule: '11:00-15:00 UTC'}";

/// What the file of the stack and the laptop says at the moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct File {
    /// The own hours of `db` and `api` begin at 04:00, and not at 05:00.
    pub starts_earlier: bool,
    pub depends_on_base: bool,
    /// The field under `spec` that turns a Widget off, if the file adds that kind.
    pub widget_field: Option<&'static str>,
    pub is_broken: bool,
}

impl File {
    /// The hour at which `db` and `api` wake, while they have their own hours.
    pub fn early_start(self) -> u32 {
        if self.starts_earlier { 4 } else { 5 }
    }

    fn text(self) -> String {
        if self.is_broken {
            return "namespaces: [{schedule: office}]".into();
        }
        let depends_on = if self.depends_on_base { "[base]" } else { "[]" };
        let widget = |field| format!("{{apiVersion: example.com/v1, kind: Widget, field: /spec/{field}, off: true}}");
        format!(
            "kinds: [{}]
schedules: {{early: {{timezone: UTC, awake: ['0{}:00-12:00']}}, nights: {{timezone: UTC, awake: ['22:00-06:00']}}}}
namespaces:
- {{match: {{labels: dry=true}}, dependsOn: {depends_on}, dryRun: true}}
- match: {{labels: own-hours=true}}
  dependsOn: {depends_on}
  workloads: [{{match: {{names: [db, api, widget]}}, schedule: early}}, {{match: {{names: [worker]}}, schedule: nights}}]
- {{match: {{names: [shop]}}, dependsOn: {depends_on}}}",
            self.widget_field.map(widget).unwrap_or_default(),
            self.early_start(),
        )
    }
}

/// Each file is parsed once for all weeks.
fn config(name: &'static str, file: File) -> Arc<Config> {
    type Parsed = HashMap<(&'static str, String), Arc<Config>>;
    static PARSED: LazyLock<Mutex<Parsed>> = LazyLock::new(Mutex::default);
    let text = format!(
        "{CLUSTER}\n{}",
        if name == OTHER { OTHER_FILE.into() } else { file.text() }
    );
    let parse = |(_, text): &(&str, String)| Arc::new(Config::parse(text, "clusternap.yaml".as_ref(), name));
    let config = lock(&PARSED).entry((name, text)).or_insert_with_key(parse).clone();
    assert_eq!(
        config.error.is_some(),
        file.is_broken && name != OTHER,
        "{:?}",
        config.error
    );
    config
}

/// An installation with its file as that is now.
pub fn installation(name: &'static str, world: &SharedWorld, clock_error: TimeDelta) -> Reconciler {
    let source = world.clone();
    let mut config = config(name, lock(world).file);
    // The others have only a kubeconfig, and so go by the records.
    if lock(world).aws.is_some() && name == STACK {
        let config = Arc::make_mut(&mut config);
        config.assets = AssetKind::ALL.into();
        config.clusters[0].endpoint = Endpoint::Eks(Eks {
            name: "dev".into(),
            region: "eu-west-1".into(),
            role_arn: None,
            external_id: None,
        });
    }
    let clock = Clock::driven_by(move || lock(&source).now() + clock_error);
    Reconciler::new(config, no_aws(), clock)
        .with_transport(Arc::new(Network(world.clone())))
        .with_cloud(Arc::new(cloud::Api(world.clone())))
}

pub fn stack(world: &SharedWorld) -> Reconciler {
    installation(STACK, world, TimeDelta::zero())
}

pub async fn handle(reconciler: &Reconciler, trigger: Trigger, follow: u64) -> RunReport {
    let limits = Limits::within(Duration::from_secs(120), Duration::from_secs(follow));
    reconciler
        .handle(
            &ReconcileRequest {
                cluster: "dev".into(),
                trigger,
            },
            limits,
        )
        .await
}

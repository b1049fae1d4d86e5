//! One workload in the simulated cluster: what the API server shows of it, and what really happened to it.

use clusternap_core::model::Time;
use serde_json::{Value, json};

use super::uses::WAKE_FOR;

pub const FLUX: &str = "kustomize-controller";
pub const PAUSED_REPLICAS: &str = "autoscaling.keda.sh/paused-replicas";

/// When a sleep began, and when a person last renewed it, which may turn a workload off again.
pub type SleepId = (Time, Option<Time>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Deployment,
    StatefulSet,
    CronJob,
    ScaledObject,
    /// A kind that the file adds.
    Widget,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Deployment,
        Self::StatefulSet,
        Self::CronJob,
        Self::ScaledObject,
        Self::Widget,
    ];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::CronJob => "cronjobs",
            Self::ScaledObject => "scaledobjects",
            Self::Widget => "widgets",
        }
    }

    pub fn is_scaled(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
    }
}

#[derive(Clone)]
pub struct Subject {
    pub name: &'static str,
    pub kind: Kind,
    pub uid: u64,
    pub version: u64,
    pub generation: u64,
    /// Of its switch.
    pub value: Value,
    /// For a Widget, the field under `spec` that has that value.
    pub field: String,
    pub author: Option<(&'static str, Time)>,
    pub is_owned_by_clusternap: bool,
    pub ready: i64,
    /// The replicas that a sleep leaves running.
    pub size: i64,
    pub image: u32,
    /// When its template last changed, in the weeks in which that matters.
    pub deployed: Option<Time>,
    /// For a CronJob that wakes its namespace: its latest run, and whether that goes on.
    pub backup: Option<(Time, bool)>,
    pub is_rolling_out: bool,
    pub is_excluded: bool,
    /// KEDA has acted on a pause.
    pub reports_pause: bool,

    /// The value that it had when ClusterNap turned it off, until something turns it on.
    pub owed: Option<Value>,
    /// The zero is a deployer's copy of ClusterNap's.
    pub is_echoed: bool,
    /// The sleep in which ClusterNap last turned it off.
    pub stopped_in: Option<SleepId>,
    /// How often others have written its switch since.
    pub foreign_writes: u32,
    /// Core-seconds that its meter has run on since it was turned back on.
    pub unnoticed: f64,
}

impl Subject {
    pub fn new(name: &'static str, kind: Kind, value: Value) -> Self {
        Self {
            name,
            kind,
            uid: 0,
            version: 0,
            generation: 1,
            ready: value.as_i64().unwrap_or_default(),
            value,
            field: String::new(),
            author: None,
            is_owned_by_clusternap: false,
            size: 0,
            image: 1,
            deployed: None,
            backup: None,
            is_rolling_out: false,
            is_excluded: false,
            reports_pause: false,
            owed: None,
            is_echoed: false,
            stopped_in: None,
            foreign_writes: 0,
            unnoticed: 0.0,
        }
    }

    pub fn off(&self) -> Value {
        match self.kind {
            Kind::Deployment | Kind::StatefulSet => json!(self.size),
            Kind::CronJob | Kind::Widget => json!(true),
            Kind::ScaledObject => json!("0"),
        }
    }

    pub fn is_off(&self) -> bool {
        self.value == self.off()
    }

    /// Any other switch is patched.
    pub fn goes_through_scale(&self) -> bool {
        self.kind.is_scaled() && self.size == 0
    }

    pub fn replicas(&self) -> i64 {
        self.value.as_i64().unwrap_or_default()
    }

    pub fn set(&mut self, value: Value) {
        // An annotation is no part of the spec.
        self.generation += u64::from(self.kind != Kind::ScaledObject && value != self.value);
        self.value = value;
        self.ready = self.ready.min(self.replicas());
        self.is_rolling_out &= !self.is_off();
    }

    /// As JSON. It is put together as text, because the simulation lists millions of them.
    pub fn object(&self) -> String {
        let Self {
            name,
            uid,
            version,
            generation,
            value,
            image,
            ready,
            ..
        } = self;
        let mut annotations = Vec::new();
        if self.is_excluded {
            annotations.push(r#""clusternap/exclude":"true""#.to_string());
        }
        if self.size > 0 {
            annotations.push(format!(r#""clusternap/sleep-replicas":"{}""#, self.size));
        }
        if self.backup.is_some() {
            annotations.push(format!(r#""clusternap/wake-for":"{}m""#, WAKE_FOR.num_minutes()));
        }
        if self.kind == Kind::ScaledObject && !value.is_null() {
            annotations.push(format!(r#""{PAUSED_REPLICAS}":{value}"#));
        }
        let labels = match *name {
            "api" => r#""kustomize.toolkit.fluxcd.io/name":"apps","kustomize.toolkit.fluxcd.io/namespace":"flux""#,
            _ => "",
        };
        // A CronJob that ran only at night would wake the namespace with no annotation.
        let hours = if self.backup.is_some() { "2" } else { "*" };
        let rest = match self.kind {
            Kind::Deployment | Kind::StatefulSet => format!(
                r#""spec":{{"replicas":{value},"template":{{"spec":{{"containers":[{{"image":"{image}","resources":{{"requests":{{"cpu":"1"}}}}}}]}}}}}},
                "status":{{"replicas":{ready},"readyReplicas":{ready},"updatedReplicas":{}}}"#,
                if self.is_rolling_out { 0 } else { *ready },
            ),
            Kind::CronJob => format!(
                r#""spec":{{"suspend":{value},"schedule":"0 {hours} * * *","jobTemplate":{{"spec":{{"template":{image}}}}}}},"status":{}"#,
                self.runs()
            ),
            Kind::Widget if value.is_null() => r#""spec":{"size":1}"#.into(),
            Kind::Widget => format!(r#""spec":{{"size":1,"{}":{value}}}"#, self.field),
            Kind::ScaledObject => format!(
                r#""spec":{{"scaleTargetRef":{{"name":"worker"}},"minReplicaCount":2}},"status":{{{}}}"#,
                if self.reports_pause {
                    r#""pausedReplicaCount":0,"conditions":[{"type":"Paused","status":"True"}]"#
                } else {
                    ""
                },
            ),
        };
        format!(
            r#"{{"metadata":{{"name":"{name}","namespace":"shop","uid":"{uid}","resourceVersion":"{version}","generation":{generation},
            "labels":{{{labels}}},"annotations":{{{}}},"managedFields":[{}]}},{rest}}}"#,
            annotations.join(","),
            self.managed_fields().join(","),
        )
    }

    fn runs(&self) -> Value {
        match self.backup {
            Some((run, true)) => json!({"lastScheduleTime": run, "active": [{"name": "report-1"}]}),
            Some((run, false)) => json!({"lastScheduleTime": run}),
            None => json!({}),
        }
    }

    fn managed_fields(&self) -> Vec<String> {
        let mut entries = Vec::new();
        if let Some((manager, time)) = self.author {
            let field = if self.kind == Kind::CronJob {
                "suspend"
            } else {
                "replicas"
            };
            let time = time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
            entries.push(format!(
                r#"{{"manager":"{manager}","operation":"Apply","time":"{time}","fieldsV1":{{"f:spec":{{"f:{field}":{{}}}}}}}}"#
            ));
        }
        if let Some(time) = self.deployed {
            entries.push(json!({"manager": "ci", "operation": "Update", "time": time, "fieldsV1": {"f:spec": {"f:template": {}}}}).to_string());
        }
        if self.is_owned_by_clusternap {
            let subresource = if self.goes_through_scale() { "scale" } else { "" };
            entries.push(format!(
                r#"{{"manager":"clusternap","operation":"Update","subresource":"{subresource}"}}"#
            ));
        }
        entries
    }
}

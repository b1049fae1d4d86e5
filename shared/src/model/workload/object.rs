//! A workload of any kind, reduced to what decisions need.

use std::sync::Arc;

use serde_json::Value;

use super::delay::Delay;
use super::field_origin::FieldOrigin;
use super::operator::{self, OperatorReport};
use super::ownership::{LAST_APPLIED, Ownership};
use super::provider::Provider;
use super::sleep_settings::SleepSettings;
use super::software::Software;
use super::timeline::Timeline;
use crate::model::fields::{Fields, scalar};
use crate::model::kind::field_kind::{FieldSwitch, template_by_day};
use crate::model::kind::{self, DATABASE_TIER, Kind, StatusFormat, StopSign, Switch};
use crate::model::namespace::{WAKE_FOR, WAKE_ORDER, is_ours, says_no};
use crate::model::reference::Ref;
use crate::model::text::fingerprint;
use crate::model::{Labels, Resources};

/// When a CronJob or a ScheduledBackup runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CronSpec {
    pub expression: String,
    pub zone: Option<String>,
    pub(crate) has_deadline: bool,
}

/// An object that a sleep can turn off, reduced to what decisions need.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Its kind, with its switch.
    pub kind: Arc<Kind>,
    /// The name of its kind, and its own name.
    pub id: Ref,
    /// Its namespace.
    pub namespace: String,
    /// Its UID.
    pub uid: String,
    pub(crate) resource_version: String,
    /// Its `metadata.generation`, which every change of its spec raises.
    pub generation: i64,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations, without the last applied configuration.
    pub annotations: Labels,
    /// The switch's value; null when the field is not there.
    pub value: Value,
    /// The pods that it wants, and how many of them are ready.
    pub replicas: i64,
    pub(crate) ready_replicas: i64,
    /// Its controller has not seen the latest spec yet, so the ready pods may be those of before.
    pub(crate) status_is_behind: bool,
    /// It has completed a rollout. Only some kinds tell.
    pub(crate) has_been_ready: bool,
    /// How many of its pods are known to have a node. `None` while no controller has written its status.
    pub(crate) placed: Option<i64>,
    /// What one pod requests. It is the template's figure until the pods themselves have been measured.
    pub requests: Resources,
    /// The RuntimeClass that its template names, which may add an overhead to each pod.
    pub(crate) runtime_class: Option<String>,
    /// What keeps its pods from being ready, as far as that has been read.
    pub(crate) delay: Option<Box<Delay>>,
    pub(crate) pod_labels: Labels,
    /// A fingerprint of the pod template, which a deploy changes and drift correction does not.
    pub template: String,
    /// The object that controls it, by its owner references.
    pub controller: Option<Ref>,
    pub(crate) deleting: bool,
    pub(crate) deletes_claims: bool,
    pub(crate) rolling_out: bool,
    /// Its operator reports it paused or hibernated.
    pub(crate) reports_off: bool,
    /// What its operator reports, if it is a custom resource.
    pub operator: OperatorReport,
    /// What a ScaledObject scales.
    pub target: Option<Ref>,
    /// The Deployment whose pod template a Rollout borrows.
    pub(crate) template_from: Option<Ref>,
    pub(crate) cron: Option<CronSpec>,
    /// Who owns its switch.
    pub ownership: Ownership,
    /// When things last happened to it.
    pub timeline: Timeline,
    /// What its annotations, the rules and the record say about its sleep.
    pub settings: SleepSettings,
    /// It has volume claim templates, so that its data outlives its pods.
    pub(crate) has_claims: bool,
    /// ClusterNap's annotations and labels on its pod template.
    pub(crate) pod_keys: Labels,
    pub(crate) software: Software,
    /// The database that a ScheduledBackup backs up.
    pub(crate) backs_up: Option<Ref>,
    /// For a kind with a `field`: what a patch of that field would disturb.
    pub origin: Option<Box<FieldOrigin>>,
    pub(crate) provider: Provider,
}

impl Workload {
    /// Reads it from the API server's object, or from a manifest.
    pub fn parse(kind: &Arc<Kind>, object: &Value) -> Self {
        let path = kind.switch.path();
        let value = path.iter().fold(object, |value, key| &value[key]).clone();
        let mut annotations = object.pairs("/metadata/annotations");
        annotations.remove(LAST_APPLIED);
        let template = [
            "/spec/template",
            "/spec/jobTemplate/spec/template",
            "/spec/jobTargetRef/template",
        ]
        .map(|pointer| object.field(pointer))
        .into_iter()
        .find(|template| !template.is_null())
        .unwrap_or(&Value::Null);
        let status = |field: &str| object["status"][field].as_i64();
        let generation = object.number("/metadata/generation").unwrap_or_default();
        // A Rollout writes it as text.
        let observed_generation = scalar(&object["status"]["observedGeneration"]).and_then(|it| it.parse::<i64>().ok());
        let pod_labels = template.pairs("/metadata/labels");
        let mut pod_keys = template.pairs("/metadata/annotations");
        pod_keys.retain(|key, _| is_ours(key));
        pod_keys.extend(
            pod_labels
                .iter()
                .filter(|(key, _)| is_ours(key))
                .map(|(key, value)| (key.clone(), value.clone())),
        );
        let (settings, software) = if kind.runs_jobs() {
            Default::default()
        } else {
            (
                SleepSettings::annotated(&annotations),
                Software::parse(object, &template["spec"], &pod_labels, kind.is_stateful_set()),
            )
        };
        let ownership = Ownership::parse(object, &kind.owned_path());
        let origin =
            matches!(kind.switch, Switch::Field(_)).then(|| Box::new(FieldOrigin::parse(object, &path, &ownership)));
        let mut workload = Self {
            kind: kind.clone(),
            id: Ref::new(&kind.name, object.name()),
            namespace: object.namespace().into(),
            uid: object.text("/metadata/uid").into(),
            resource_version: object.text("/metadata/resourceVersion").into(),
            generation,
            labels: object.pairs("/metadata/labels"),
            annotations,
            replicas: if kind.switch.is_scale() {
                value.as_i64().unwrap_or(1)
            } else {
                0
            },
            value,
            ready_replicas: status("readyReplicas").unwrap_or_default(),
            status_is_behind: observed_generation.is_some_and(|observed| observed < generation),
            has_been_ready: object.condition("Progressing")["reason"] == "NewReplicaSetAvailable",
            placed: None,
            requests: Resources::of_pod(&template["spec"]),
            runtime_class: template.optional("/spec/runtimeClassName"),
            delay: Delay::of_workload(object).map(Box::new),
            pod_labels,
            template: fingerprint(template.to_string()),
            controller: object
                .controller()
                .map(|owner| Ref::new(owner.text("/kind"), owner.text("/name"))),
            deleting: !object.field("/metadata/deletionTimestamp").is_null(),
            deletes_claims: object.text("/spec/persistentVolumeClaimRetentionPolicy/whenScaled") == "Delete",
            rolling_out: status("updatedReplicas").unwrap_or_default() < status("replicas").unwrap_or_default(),
            reports_off: false,
            operator: OperatorReport::default(),
            target: None,
            template_from: None,
            cron: None,
            ownership,
            timeline: Timeline::parse(object),
            settings,
            has_claims: !object.list("/spec/volumeClaimTemplates").is_empty(),
            pod_keys,
            software,
            backs_up: None,
            origin,
            provider: Provider::Kubernetes,
        };
        workload.read_particulars(object);
        // A pod that is ready has a node. Whether the others have one is known only from the pods themselves.
        workload.placed = has_a_status(object).then_some(workload.ready_replicas);
        workload
    }

    /// What only one kind has.
    fn read_particulars(&mut self, object: &Value) {
        let status = &object["status"];
        match self.kind.traits().status {
            StatusFormat::Apps => {}
            StatusFormat::Rollout => {
                self.template_from = Ref::parse(object.field("/spec/workloadRef"));
                let is_unfinished = status["stableRS"].is_string() && status["stableRS"] != status["currentPodHash"];
                self.rolling_out = (self.rolling_out || is_unfinished) && !operator::rollout_is_at_rest(object);
                self.operator = OperatorReport::of_scalable(object);
            }
            StatusFormat::CronJob => {
                self.cron = Some(CronSpec {
                    expression: object.text("/spec/schedule").into(),
                    zone: object.optional("/spec/timeZone"),
                    has_deadline: object.number("/spec/startingDeadlineSeconds").is_some(),
                });
            }
            StatusFormat::ScaledObject => {
                self.target = Ref::parse(object.field("/spec/scaleTargetRef"));
                self.reports_off = operator::keda_reports_pause(object, &self.annotations);
                self.operator = OperatorReport::of_keda(object);
                self.settings.quiet_replicas = Some(operator::keda_minimum(object));
            }
            // As KEDA resumes a ScaledJob, its polling loop can write the old `Paused` condition back, and nothing
            // corrects that. So the condition counts only while the annotation agrees.
            StatusFormat::ScaledJob => {
                self.reports_off = self.has_keda_pause() && object.condition("Paused")["status"] == "True";
            }
            StatusFormat::Postgres => {
                self.replicas = object.number("/spec/instances").unwrap_or(1);
                self.ready_replicas = status["readyInstances"].as_i64().unwrap_or_default();
                self.requests = Resources::of_container(&object["spec"]);
                self.reports_off = object.condition(kind::HIBERNATION)["status"] == "True";
                self.operator = OperatorReport::of_postgres(object);
            }
            StatusFormat::ScheduledBackup => {
                // Its first field is the second, and the day of the week may be left off.
                let mut expression = object.text("/spec/schedule").to_string();
                if expression.split_whitespace().count() == 5 {
                    expression += " *";
                }
                self.cron = Some(CronSpec {
                    expression,
                    zone: None,
                    has_deadline: false,
                });
                self.backs_up = Some(Ref::new(kind::POSTGRES, object.text("/spec/cluster/name")));
            }
            StatusFormat::DaemonSet => {
                let count = |field: &str| status[field].as_i64().unwrap_or_default();
                self.replicas = count("desiredNumberScheduled");
                self.ready_replicas = count("numberReady");
                self.rolling_out = count("updatedNumberScheduled") < self.replicas;
                self.reports_off = self.is_off()
                    && !self.status_is_behind
                    && count("currentNumberScheduled") + count("numberMisscheduled") == 0;
                self.template = fingerprint(template_by_day(object.field("/spec/template")).to_string());
            }
            StatusFormat::Field => {
                if let Switch::Field(field) = &self.kind.clone().switch {
                    self.read_signs(field, object);
                }
            }
            // `/scale` promises only `status.replicas`, so the other fields count only where they are written.
            StatusFormat::Scalable => {
                self.rolling_out &= status["updatedReplicas"].is_i64();
                let counts = ["readyReplicas", "availableReplicas", "replicas"];
                self.ready_replicas = counts
                    .iter()
                    .find_map(|field| status[field].as_i64())
                    .unwrap_or_default();
                self.operator = OperatorReport::of_scalable(object);
            }
        }
    }

    /// With no sign to go by, its operator is taken to have acted at once.
    fn read_signs(&mut self, field: &FieldSwitch, object: &Value) {
        let count = if field.off == 0 {
            &self.value
        } else {
            object.field("/spec/replicas")
        };
        self.replicas = count.as_i64().unwrap_or(1);
        self.rolling_out = false;
        self.reports_off = field
            .stopped
            .as_ref()
            .map_or(self.is_off(), |sign| sign.shows_in(object));
        self.operator.least_pods = 1;
        let is_ready = field.ready.as_ref().is_none_or(|sign| sign.shows_in(object));
        self.ready_replicas = if is_ready { self.replicas.max(1) } else { 0 };
    }

    /// Whether the switch is in the off position, whoever put it there.
    pub fn is_off(&self) -> bool {
        if let Provider::Aws(asset) = &self.provider {
            return asset.is_off();
        }
        match &self.kind.switch {
            Switch::Scale { .. } => self.value.as_i64().is_some_and(|count| count <= self.settings.floor),
            Switch::Field(field) => self.value == field.off,
            Switch::Suspend => self.value == true,
            // KEDA takes anything that does not parse as false for a pause.
            Switch::Annotation { key, .. } if key == kind::KEDA_PAUSED => self.has_keda_pause(),
            Switch::Annotation { off, .. } => scalar(&self.value).as_ref() == Some(off),
        }
    }

    pub(crate) fn has_keda_pause(&self) -> bool {
        operator::keda_reads_as_set(&self.annotations, kind::KEDA_PAUSED)
    }

    /// Whether the switch has had its effect. An operator acts on it later, or not at all.
    pub(crate) fn has_stopped(&self) -> bool {
        self.is_off()
            && match self.kind.traits().stop_sign {
                StopSign::OperatorReport => self.reports_off,
                StopSign::NoPods => self.replicas.max(self.operator.pods) <= self.settings.floor,
            }
    }

    /// Whether it is on, and has all the ready pods that it wants.
    pub fn is_ready(&self) -> bool {
        let has_its_pods = self.ready_replicas >= self.replicas.max(self.operator.least_pods);
        has_its_pods && !self.status_is_behind && !self.is_off() && !self.reports_off
    }

    /// Whether `helm install --wait` may still be waiting for it. At zero replicas, Helm would take it for ready.
    pub(crate) fn is_first_install(&self) -> bool {
        let is_from_helm = self.annotations.contains_key("meta.helm.sh/release-name");
        let awaits_pods = !self.is_off() && self.ready_replicas < self.replicas;
        is_from_helm && self.generation == 1 && awaits_pods && !self.has_been_ready
    }

    /// Whether someone has paused this scaler in a way that a sleep would overwrite or override.
    pub(crate) fn is_paused_by_user(&self) -> bool {
        self.has_keda_pause() || !self.value.is_null() || operator::keda_one_way_pause(&self.annotations).is_some()
    }

    /// What its pods or its operator give as the reason, if it is not ready.
    pub(crate) fn why_not_ready(&self) -> Option<String> {
        if self.reports_off {
            return None;
        }
        let paused = operator::keda_one_way_pause(&self.annotations).map(|key| format!("someone has set {key}"));
        let delay = self.delay.as_ref().map(|delay| delay.cause.clone());
        delay.or(self.operator.complaint.clone()).or(paused)
    }

    /// How far it is from ready, such as `0 of 2 ready: ErrImagePull`.
    pub(crate) fn how_far(&self) -> String {
        let count = if self.ready_replicas < self.replicas {
            format!("{} of {} ready", self.ready_replicas, self.replicas)
        } else {
            "not ready yet".into()
        };
        match self.why_not_ready() {
            Some(cause) => format!("{count}: {cause}"),
            None => count,
        }
    }

    /// This workload with its switch at `value`, such as the value that it has by day.
    pub(crate) fn with_switch_at(&self, value: Value) -> Self {
        let mut changed = self.clone();
        match &self.kind.switch {
            Switch::Scale { .. } => changed.replicas = value.as_i64().unwrap_or(1),
            Switch::Suspend | Switch::Field(_) => {}
            Switch::Annotation { key, .. } => {
                changed.annotations.remove(key);
                changed
                    .annotations
                    .extend(scalar(&value).map(|text| (key.clone(), text)));
            }
        }
        // Its status says nothing of the pods that it would have then.
        changed.placed = None;
        changed.value = value;
        changed
    }

    /// Whether it is a CronJob or a ScheduledBackup whose namespace is to wake for its runs.
    pub(crate) fn wakes_its_namespace(&self) -> bool {
        match self.annotations.get(WAKE_FOR) {
            Some(length) => self.cron.is_some() && !says_no(length),
            None => self.settings.runs_only_in_sleeps,
        }
    }

    /// The replicas that have a pod on a node. Only those cost anything, so every figure of money starts here.
    pub(crate) fn replicas_on_nodes(&self) -> i64 {
        self.placed.map_or(self.replicas, |placed| placed.min(self.replicas))
    }

    /// What those replicas request together.
    pub(crate) fn usage(&self) -> Resources {
        self.requests * self.replicas_on_nodes() as f64
    }

    /// Of this many replicas, those that a sleep takes down and that would have run without it.
    pub(crate) fn saved_of(&self, replicas: i64) -> i64 {
        let at_night = self
            .settings
            .quiet_replicas
            .map_or(replicas, |quiet| quiet.min(replicas));
        (at_night - self.settings.size).max(0)
    }

    /// The replicas that a sleep is credited with.
    pub(crate) fn replicas_saved(&self) -> i64 {
        self.saved_of(self.replicas_on_nodes())
    }

    /// What those replicas request. A sleep, a dry run and the forecast all multiply this by their hours.
    pub(crate) fn saving(&self) -> Resources {
        self.requests * self.replicas_saved() as f64
    }

    /// Whether its count was last set through `/scale`, which leaves no owner at zero. Any other switch is patched, and
    /// ClusterNap must then remove its own entry from the object's `managedFields`.
    pub(crate) fn is_set_by_scale(&self) -> bool {
        self.kind.switch.is_scale() && self.settings.floor == 0
    }

    fn default_tier(&self) -> i32 {
        if self.software.store.is_some() {
            DATABASE_TIER
        } else {
            self.kind.tier
        }
    }

    /// `None` when the annotation is there but is no integer.
    pub fn wake_order(&self) -> Option<i32> {
        self.annotations
            .get(WAKE_ORDER)
            .map_or(Some(self.default_tier()), |text| text.trim().parse().ok())
    }

    /// Its place in a wake, which starts lower tiers first, and in a sleep, which stops them last.
    pub(crate) fn tier(&self) -> i32 {
        self.wake_order().unwrap_or(self.default_tier())
    }

    /// Whether others are taken to depend on it, by its kind, its software or its wake order.
    pub(crate) fn is_database(&self) -> bool {
        self.default_tier().min(self.tier()) < 0
    }
}

/// Whether a controller has written the object's status. The API server itself gives a new StatefulSet or DaemonSet
/// a status whose counts are all zero.
fn has_a_status(object: &Value) -> bool {
    let status = object["status"].as_object();
    status.is_some_and(|fields| fields.contains_key("readyReplicas") || fields.values().any(|value| *value != 0))
}

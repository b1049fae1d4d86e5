//! Translates between AWS and the planner: an asset's state becomes a switch, and a write to that becomes a request.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::asset::{Asset, Change, Sizes};
use crate::model::kind::field_kind::FieldSwitch;
use crate::model::kind::{Kind, Switch};
use crate::model::text::fingerprint;
use crate::model::workload::Provider;
use crate::model::{Time, Workload};
use crate::planner::action::{Action, Verb};

impl Asset {
    /// The one workload of its record.
    ///
    /// A database counts as one replica of one core, which its rate prices as the whole of it. A group counts as
    /// nothing, since the pods that slept have been counted already.
    pub(crate) fn as_workload(&self) -> Workload {
        let switch = FieldSwitch {
            path: vec!["state".into()],
            off: Value::Null,
            stopped: None,
            ready: None,
            has_stateful_sets: false,
        };
        let kind = Kind {
            name: self.kind.title().into(),
            group: "aws".into(),
            version: String::new(),
            plural: String::new(),
            switch: Switch::Field(Box::new(switch)),
            tier: 0,
        };
        let state = if self.kind.is_database() {
            json!("available")
        } else {
            json!(self.sizes)
        };
        let metadata =
            json!({"name": self.id, "namespace": self.name(), "uid": self.uid, "resourceVersion": self.version});
        let mut workload = Workload::parse(&Arc::new(kind), &json!({"metadata": metadata, "state": state}));
        workload.replicas = i64::from(self.kind.is_database());
        workload.requests.cpu = workload.replicas as f64;
        workload.ready_replicas = i64::from(self.is_ready());
        workload.reports_off = self.is_off();
        workload.provider = Provider::Aws(Arc::new(self.clone()));
        workload
    }
}

impl Action {
    /// The write to AWS, if it is for an asset. `sleep` is when the sleep began.
    pub(crate) fn change(&self, sleep: Option<Time>) -> Option<(&Asset, Change)> {
        let Provider::Aws(asset) = &self.workload.provider else {
            return None;
        };
        let change = match (&self.verb, asset.kind.is_database()) {
            (Verb::TurnOff { .. }, true) => Change::Stop,
            // Every try in one sleep has the same token, so one that lands late cannot shrink the group again.
            (Verb::TurnOff { .. }, false) => {
                let token = fingerprint(format!("{}/{sleep:?}", asset.uid)).repeat(3);
                Change::Resize {
                    sizes: Sizes::default(),
                    token: Some(token),
                }
            }
            (Verb::Restore(_), true) => Change::Start,
            (Verb::Restore(original), false) => Change::Resize {
                sizes: asset.sizes_after_wake(original),
                token: None,
            },
            (Verb::Disown, _) => return None,
        };
        Some((asset, change))
    }
}

//! CloudNativePG cannot back up a hibernated cluster. The backup fails, and is not tried again.

use serde_json::Value;

use super::cron::first_run_asleep;
use super::{Examination, Finding, Severity, place};
use crate::model::kind::POSTGRES;
use crate::model::manifest::Fields;
use crate::model::{Kind, Ref};
use crate::plan::Survey;
use crate::schedule::Zone;

pub fn has_scheduled_backups(kind: &Kind) -> bool {
    kind.name == POSTGRES
}

/// `backups` are the ScheduledBackups of the namespace.
pub fn examine_backups(examination: &Examination<'_>, backups: &[Value]) -> Vec<Finding> {
    let survey = Survey::new(examination.seen);
    let examine = |backup: &Value| {
        let database = survey.get(&Ref::new(POSTGRES, backup.text("/spec/cluster/name")))?;
        let sleeps = survey.skip(database).is_none() || examination.is_asleep(&database.id);
        if !sleeps || *backup.field("/spec/suspend") == true {
            return None;
        }
        // Its first field is the second, and the day of the week may be left off.
        let mut expression = backup.text("/spec/schedule").to_string();
        if expression.split_whitespace().count() == 5 {
            expression += " *";
        }
        let missed = first_run_asleep(&expression, &Zone::UTC, examination.timetable?, examination.now)?;
        let message = format!(
            "ScheduledBackup/{} of {} is due at {} UTC, during a sleep. A hibernated cluster cannot be backed up, so \
             that backup will fail and not be tried again. Move it into the awake hours, or exclude the cluster",
            backup.name(),
            place(database),
            Zone::UTC.show(missed),
        );
        Some(Finding::new("backup-fails-asleep", Severity::Warning, message))
    };
    backups.iter().filter_map(examine).collect()
}

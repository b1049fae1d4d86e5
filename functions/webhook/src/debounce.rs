//! At most two reconciles per cluster and window, however many events arrive, and none of them lost.
//!
//! The first event is looked into at once. The second books one look at every sleeping namespace for the end of
//! the window. Any event before that look is covered by it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use chrono::TimeDelta;
use clusternap_core::commands::dispatch::{DispatchError, Invocation};
use clusternap_core::commands::intake::{CommandIntake, if_prompt};
use clusternap_core::model::command::new_id;
use clusternap_core::model::{ReconcileRequest, Time, Trigger};

const WINDOW: TimeDelta = TimeDelta::seconds(4);

/// The claims that this process made. The ledger decides between processes, and this works without it.
#[derive(Default)]
pub(crate) struct Debounce(Mutex<HashMap<String, Time>>);

impl Debounce {
    fn held(&self) -> MutexGuard<'_, HashMap<String, Time>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn pass_on(
        &self,
        intake: &CommandIntake,
        cluster: &str,
        namespaces: Vec<String>,
    ) -> Result<(), DispatchError> {
        let now = intake.clock.now();
        let looks = [
            (
                "first",
                Trigger::Hint {
                    namespaces,
                    not_before: now,
                },
            ),
            (
                "last",
                Trigger::Hint {
                    namespaces: vec![],
                    not_before: now + WINDOW,
                },
            ),
        ];
        for (edge, trigger) in looks {
            let name = format!("hint/{cluster}/{edge}");
            let owner = new_id();
            if self.held().get(&name).is_some_and(|until| now < *until) {
                continue;
            }
            // With the ledger down, each process goes by its own claims.
            let is_won = match if_prompt(intake.ledger.0.claim(&name, &owner, now, now + WINDOW)).await {
                Some(is_won) => is_won,
                None => self.held().get(&name).is_none_or(|until| *until <= now),
            };
            if !is_won {
                continue;
            }
            self.held().insert(name.clone(), now + WINDOW);
            let sent = intake
                .dispatch
                .send(Invocation::Reconcile(ReconcileRequest {
                    cluster: cluster.into(),
                    trigger,
                }))
                .await;
            if sent.is_err() {
                self.held().remove(&name);
                if_prompt(intake.ledger.0.claim(&name, &owner, now, now)).await;
            }
            return sent;
        }
        Ok(())
    }
}

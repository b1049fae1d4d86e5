//! A ledger in memory, which is down as often as the world's network fails.

use std::collections::BTreeMap;
use std::sync::Mutex;

use async_trait::async_trait;
use clusternap_core::ledger::{Ledger, LedgerError, Row};
use clusternap_core::model::Time;
use clusternap_tests::process::lock;

use super::api::SharedWorld;

pub struct MemoryLedger {
    world: SharedWorld,
    rows: Mutex<BTreeMap<(String, String), Row>>,
}

impl MemoryLedger {
    pub fn new(world: SharedWorld) -> Self {
        Self {
            world,
            rows: Mutex::default(),
        }
    }

    fn reach(&self) -> Result<(), LedgerError> {
        let world = &mut *lock(&self.world);
        if world.rng.u32(..2000) < world.fault_rate {
            return Err(LedgerError::Failed {
                action: "answer".into(),
                cause: "injected".into(),
            });
        }
        Ok(())
    }
}

#[async_trait]
impl Ledger for MemoryLedger {
    async fn put(&self, partition: &str, row: Row) -> Result<(), LedgerError> {
        self.reach()?;
        lock(&self.rows).insert((partition.into(), row.key.clone()), row);
        Ok(())
    }

    async fn query(&self, partition: &str, from: &str, to: &str) -> Result<Vec<Row>, LedgerError> {
        self.reach()?;
        let keys = (partition.into(), from.into())..=(partition.into(), to.into());
        Ok(lock(&self.rows).range(keys).map(|(_, row)| row.clone()).collect())
    }

    async fn delete(&self, partition: &str, key: &str) -> Result<(), LedgerError> {
        self.reach()?;
        lock(&self.rows).remove(&(partition.into(), key.into()));
        Ok(())
    }

    async fn claim(&self, name: &str, _: &str, _: Time, _: Time) -> Result<bool, LedgerError> {
        panic!("only the front ends take locks, and the reconciler asked for {name}")
    }
}

//! What others do to the cluster that takes more than one write.

use std::time::Duration;

use clusternap_tests::process::lock;
use serde_json::json;
use tokio::time::sleep;

use super::api::SharedWorld;
use super::subject::FLUX;
use super::world::{Namespace, OFFICE, RECORD, Sync, World};

/// Flux reads `api`'s count, and applies that same count a while later.
pub async fn sync(world: SharedWorld, takes: Duration) {
    let read = {
        let world = &mut *lock(&world);
        if world.sync.is_running || world.namespace.is_none() {
            return;
        }
        world.sync = Sync {
            is_running: true,
            since: world.now(),
        };
        world.trace(|| "a sync begins".into());
        world.subject("api").clone()
    };
    sleep(takes).await;
    let world = &mut *lock(&world);
    let now = world.now();
    let live = world.subject("api").clone();
    world.sync = Sync {
        is_running: false,
        since: now,
    };
    if world.namespace.is_none() || live.uid != read.uid {
        return;
    }
    if !read.is_off() {
        return world.turn_on("api", FLUX, read.replicas());
    }
    world.disturbances += 1;
    world.write("api", |api| {
        if !api.is_off() {
            api.owed = Some(api.value.clone());
            api.is_echoed = true;
        }
        api.set(api.off());
        api.author = Some((FLUX, now));
        api.is_owned_by_clusternap = false;
    });
    world.check_nothing_is_forgotten();
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Manifests,
    /// Of how it was when it was deleted.
    Backup,
}

pub fn restore_namespace(world: &mut World, source: Source) {
    world.count_savings();
    // Whether a run that found it gone has yet to drop the counts is a race, and either way is right. Once they are
    // dropped, the ledger's alarm has them; here they are simply not owed any more.
    let keeps_counts = source == Source::Backup && !world.has_been_seen_gone;
    let uid = world.next_version();
    world.namespace = Some(Namespace {
        uid,
        schedule: Some(OFFICE),
        is_dry_run: false,
    });
    world.has_been_seen_gone = false;
    world.uses.created = world.now();
    for position in 0..world.subjects.len() {
        world.write(world.subjects[position].name, |subject| {
            if !keeps_counts || subject.is_echoed {
                let by_day = subject.owed.take().unwrap_or(subject.value.clone());
                subject.set(by_day);
            }
            // KEDA's zero is no part of the manifests either.
            if !keeps_counts && subject.name == "worker" && subject.is_off() {
                subject.set(json!(2));
            }
            subject.uid = uid + 1000;
            subject.generation = 1;
            subject.stopped_in = None;
            // It may rightly be taken for a scale-back-up by a run that saw only the old namespace.
            subject.foreign_writes += 2;
        });
    }
}

/// As another installation's ledger would.
pub fn take_events(world: &mut World) {
    let version = world.next_version();
    if let (Some(record), Some(map)) = (&mut world.record, world.config_maps.get_mut(RECORD))
        && record.lease.is_none()
        && !record.events.is_empty()
    {
        record.events.clear();
        map.text = record.encode().unwrap();
        map.version = version;
    }
}

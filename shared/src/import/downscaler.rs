//! kube-downscaler's annotations, as each of its two implementations reads them.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::downscaler_settings::{Settings, is_controller};
use super::{Awake, Dialect, Findings, Sleeper, Week};
use crate::model::kind::{CRON_JOB, SCALED_OBJECT};
use crate::model::manifest::Fields;
use crate::model::{Kind, Labels, Namespace, Ref};
use crate::schedule::Zone;
use crate::schedule::window::{DAY, day};

const HOURS: [&str; 4] = ["uptime", "downtime", "upscale-period", "downscale-period"];
const FORCES: [&str; 2] = ["force-uptime", "force-downtime"];
const NO_EQUIVALENT: [&str; 7] = [
    "exclude-deployments",
    "matching-labels",
    "include-resources",
    "downtime-replicas",
    "grace-period",
    "deployment-time-annotation",
    "explicit-include",
];

/// A workload and its `downscaler/` annotations, without the prefix.
type Annotated = (Ref, Labels);

fn annotations(object: &Value) -> Labels {
    object
        .pairs("/metadata/annotations")
        .into_iter()
        .filter_map(|(key, value)| Some((key.strip_prefix("downscaler/")?.to_string(), value)))
        .collect()
}

pub fn translate(objects: &[Value], dialect: Dialect) -> Findings {
    let settings = Settings::read(objects);
    let mut found = Findings::default();
    let mut namespaces: BTreeMap<&str, (Labels, Vec<Annotated>)> = BTreeMap::new();
    for object in objects.iter().filter(|object| !is_controller(object)) {
        let own = annotations(object);
        match Kind::built_in().iter().find(|kind| object.is(&kind.group, &kind.name)) {
            Some(kind) if !object.namespace().is_empty() => namespaces
                .entry(object.namespace())
                .or_default()
                .1
                .push((Ref::new(&kind.name, object.name()), own)),
            _ if object.is("", "Namespace") => namespaces.entry(object.name()).or_default().0 = own,
            _ if own.is_empty() => {}
            Some(_) => found.untranslated.push(format!(
                "{} {}: its manifest names no namespace",
                object.text("/kind"),
                object.name()
            )),
            None => found.untranslated.push(format!(
                "{}/{}/{}: ClusterNap does not scale this kind",
                object.namespace(),
                object.text("/kind"),
                object.name()
            )),
        }
    }
    let ignored = NO_EQUIVALENT.iter().filter_map(|key| {
        Some(format!(
            "the downscaler's setting {key}={} has no equivalent",
            settings.get(key)?
        ))
    });
    found.untranslated.extend(ignored);
    if HOURS.iter().any(|key| settings.get(key).is_some()) {
        found.untranslated.push("the downscaler's default hours also cover future namespaces; to keep that, add a last rule with `names: [\"*\"]`".into());
    }
    let reader = Reader {
        settings: &settings,
        dialect,
    };
    for (name, (own, workloads)) in &namespaces {
        note_sleepers(name, workloads, &mut found);
        if settings.watches(name, dialect)
            && !(Namespace {
                name: name.to_string(),
                ..Namespace::default()
            })
            .is_protected()
        {
            reader.namespace(name, own, workloads, &mut found);
        }
    }
    found
}

fn note_sleepers(namespace: &str, workloads: &[Annotated], found: &mut Findings) {
    for (id, own) in workloads {
        let Some(saved) = own.get("original-replicas") else {
            continue;
        };
        let original = match (id.kind.as_str(), saved.trim().parse::<i64>()) {
            (CRON_JOB, _) => Some(false.into()),
            (SCALED_OBJECT, Ok(count)) if count < 0 => Some(own.get("original-pause-replicas").cloned().into()),
            (SCALED_OBJECT, Ok(count)) => Some(count.to_string().into()),
            (kind, Ok(count)) if count > 0 && Kind::named(kind).is_some_and(|kind| kind.switch.is_scale()) => {
                Some(count.into())
            }
            _ => None,
        };
        match original {
            Some(original) => found.asleep.push(Sleeper {
                namespace: namespace.into(),
                id: id.clone(),
                original,
            }),
            None => found.untranslated.push(format!(
                "{namespace}/{id}: cannot adopt downscaler/original-replicas={saved}; wake it with the downscaler first"
            )),
        }
    }
}

struct Reader<'a> {
    settings: &'a Settings,
    dialect: Dialect,
}

impl Reader<'_> {
    fn namespace(&self, name: &str, own: &Labels, workloads: &[Annotated], found: &mut Findings) {
        let is_known = |key: &str, value: &str| match key {
            "exclude" => ["true", "false"].contains(&value.to_lowercase().as_str()),
            _ => HOURS.contains(&key) || FORCES.contains(&key) || key.starts_with("original-"),
        };
        let is_set =
            |pairs: &Labels, value: &str| pairs.get("exclude").is_some_and(|it| it.eq_ignore_ascii_case(value));
        for (place, pairs) in workloads
            .iter()
            .map(|(id, pairs)| (format!("{name}/{id}"), pairs))
            .chain([(name.into(), own)])
        {
            for (key, value) in pairs.iter().filter(|(key, value)| !is_known(key, value)) {
                let effect = if key == "exclude" {
                    "excludes it at all times"
                } else {
                    "has no equivalent"
                };
                found
                    .untranslated
                    .push(format!("{place}: downscaler/{key}={value} {effect}"));
            }
            if self.dialect == Dialect::Go && is_set(own, "true") && is_set(pairs, "false") {
                found.untranslated.push(format!(
                    "{place}: a workload cannot opt back in to an excluded namespace"
                ));
            }
        }
        // A namespace has one schedule, which its workloads supply only when they all agree.
        let mut readings: HashMap<Labels, Result<Awake, String>> = HashMap::new();
        let mut read = |pairs: &Labels| {
            let key: Labels = pairs
                .clone()
                .into_iter()
                .filter(|(key, _)| HOURS.contains(&key.as_str()) || FORCES.contains(&key.as_str()))
                .collect();
            readings.entry(key).or_insert_with(|| self.hours(pairs, own)).clone()
        };
        let each: Vec<(&Ref, Result<Awake, String>)> = workloads
            .iter()
            .filter(|(_, pairs)| !is_set(pairs, "true"))
            .map(|(id, pairs)| (id, read(pairs)))
            .collect();
        let agreed = each
            .first()
            .map(|(_, first)| first.clone())
            .filter(|first| each.iter().all(|(_, hours)| hours == first));
        let hours = agreed.unwrap_or_else(|| read(&Labels::new()));
        for (id, _) in each.iter().filter(|(_, own)| *own != hours) {
            found.untranslated.push(format!(
                "{name}/{id}: it has hours of its own, and ClusterNap schedules whole namespaces; exclude it or move it"
            ));
        }
        match hours {
            Ok(awake) if awake.values().any(Week::all) => {}
            Ok(awake) => drop(found.namespaces.insert(name.into(), awake)),
            Err(cause) => found
                .untranslated
                .push(format!("{name}: no schedule was made, because {cause}")),
        }
    }

    fn hours(&self, workload: &Labels, namespace: &Labels) -> Result<Awake, String> {
        let levels = [workload, namespace, &self.settings.flags, &self.settings.env];
        let lookup = |key: &str, group: &[&str]| match self.dialect {
            Dialect::Python if FORCES.contains(&key) => namespace.get(key),
            Dialect::Python => levels.iter().find_map(|level| level.get(key)),
            // The first level with any key of a group supplies the whole group.
            Dialect::Go => levels
                .iter()
                .find(|level| group.iter().any(|key| level.contains_key(*key)))?
                .get(key),
        };
        let read = |key: &str, group: &[&str]| lookup(key, group).map(|text| self.spans(key, text)).transpose();
        let [up, down, upscale, downscale] = HOURS.map(|key| read(key, &HOURS));
        let [force_up, force_down] = FORCES.map(|key| read(key, &FORCES));
        let all = [up?, down?, upscale?, downscale?, force_up?, force_down?];
        let mut zones: Vec<&String> = all
            .iter()
            .flatten()
            .flat_map(BTreeMap::keys)
            .filter(|zone| !zone.is_empty())
            .collect();
        zones.sort();
        zones.dedup();
        match (&all, zones.len()) {
            ([Some(up), None, None, None, None, None], 2..) if !up.contains_key("") => return Ok(up.clone()),
            (_, 2..) => return Err("its hours mix time zones".into()),
            _ => {}
        }
        let [up, down, upscale, downscale, force_up, force_down] = all.each_ref().map(|spans| {
            spans
                .as_ref()
                .map(|spans| Week::of(|m| spans.values().any(|week| week.at(m))))
        });
        let is_given = |week: &Option<Week>| {
            week.as_ref()
                .is_some_and(|week| self.dialect == Dialect::Go || week.any())
        };
        let has_periods = is_given(&upscale) || is_given(&downscale);
        if self.dialect == Dialect::Go
            && [up.is_some(), down.is_some(), has_periods]
                .iter()
                .filter(|given| **given)
                .count()
                > 1
        {
            return Err("GoKubeDownscaler rejects uptime, downtime and periods together on one level".into());
        }
        let up = up.unwrap_or_else(|| Week::of(|_| true));
        let [down, upscale, downscale, force_up, force_down] =
            [down, upscale, downscale, force_up, force_down].map(|week| week.unwrap_or_else(|| Week::of(|_| false)));
        let is_forced = |m: usize| force_up.at(m) || force_down.at(m);
        let awake = match has_periods {
            true if !upscale.any() && !force_up.any() => {
                return Err("it has a downscale-period but nothing that wakes it".into());
            }
            // Outside the periods nothing happens, so what was forced stays.
            true => Week::latched(
                &Week::of(|m| if is_forced(m) { force_up.at(m) } else { upscale.at(m) }),
                &Week::of(|m| if is_forced(m) { !force_up.at(m) } else { downscale.at(m) }),
            ),
            false => Week::of(|m| {
                if is_forced(m) {
                    force_up.at(m)
                } else {
                    up.at(m) && !down.at(m)
                }
            }),
        };
        Ok([(zones.first().map_or("UTC".into(), ToString::to_string), awake)].into())
    }

    /// By zone. A constant has the zone "".
    fn spans(&self, key: &str, text: &str) -> Result<Awake, String> {
        let mut zones = Awake::new();
        for item in text.split(',').map(str::trim) {
            let is_boolean = self.dialect == Dialect::Go || FORCES.contains(&key);
            let (zone, week) = match item.to_lowercase().as_str() {
                "always" => (String::new(), Week::of(|_| true)),
                "never" => (String::new(), Week::of(|_| false)),
                word @ ("true" | "false") if is_boolean => (String::new(), Week::of(|_| word == "true")),
                _ => self
                    .weekly(item)
                    .map_err(|cause| format!("in {key}, `{item}` {cause}"))?,
            };
            let before = zones.remove(&zone);
            zones.insert(
                zone,
                Week::of(|m| week.at(m) || before.as_ref().is_some_and(|before| before.at(m))),
            );
        }
        Ok(zones)
    }

    fn weekly(&self, item: &str) -> Result<(String, Week), String> {
        const MALFORMED: &str = "is not a weekly span like Mon-Fri 08:00-20:00 Europe/Berlin";
        let words: Vec<&str> = item.split_whitespace().collect();
        let position = words.iter().position(|word| word.contains(':')).ok_or(MALFORMED)?;
        if words[position].contains('T') {
            return Err("is a dated span; write it under the schedule's `exceptions`".into());
        }
        let days = words[..position]
            .first()
            .copied()
            .or(self.settings.get("weekframe"))
            .ok_or("names no days, and DEFAULT_WEEKFRAME is not known")?;
        let zone = words
            .get(position + 1)
            .copied()
            .or(self.settings.get("timezone"))
            .ok_or("names no zone, and DEFAULT_TIMEZONE is not known")?;
        let minutes = |text: &str| {
            text.split_once(':').and_then(|(hour, minute)| {
                Some(usize::from(hour.parse::<u8>().ok()?) * 60 + usize::from(minute.parse::<u8>().ok()?))
            })
        };
        let (first, last) = days
            .split_once('-')
            .and_then(|(first, last)| day(first).ok().zip(day(last).ok()))
            .ok_or(MALFORMED)?;
        let (start, end) = words[position]
            .split_once('-')
            .and_then(|(start, end)| minutes(start).zip(minutes(end)))
            .ok_or(MALFORMED)?;
        let matches = |minute: usize| {
            let today = minute / DAY as usize;
            let time = minute % DAY as usize;
            let is_listed = (today + 7 - first) % 7 <= (last + 7 - first) % 7;
            // Python never matches a span that wraps. Go matches both ends of each listed day.
            is_listed
                && if start > end && self.dialect == Dialect::Go {
                    time < end || start <= time
                } else {
                    (start..end).contains(&time)
                }
        };
        Ok((
            zone.parse::<Zone>()
                .map_err(|cause| format!("has an {cause}"))?
                .to_string(),
            Week::of(matches),
        ))
    }
}

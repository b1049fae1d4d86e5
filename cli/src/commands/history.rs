//! `history`, from either ledger.

use clusternap_core::ledger::{HistoryPage, Ledger};
use clusternap_core::model::text::did_you_mean;
use clusternap_core::model::time::sortable;
use clusternap_core::model::{Event, EventKind, Labels, Sentence, Time};
use clusternap_core::runtime::setting;
use clusternap_core::schedule::Zone;
use clusternap_core::schedule::moment::Occurrence;
use serde_json::json;

use crate::args::HistoryArgs;
use crate::output::{self, DIM, paint, plain};
use crate::session::{CommandError, CommandResult, Session};

pub(crate) async fn show(session: &Session, args: &HistoryArgs) -> CommandResult {
    let ledger = session.ledger(&args.ledger)?;
    let zone = args.timezone.clone().unwrap_or_else(own_zone);
    let before = args
        .before
        .as_deref()
        .map(|text| session.time(Some(text), &zone, Occurrence::Last))
        .transpose()?;
    let (cluster, namespace) = find(session, &ledger, &args.name).await?;
    let now = session.clock.now();
    let HistoryPage { events, earlier } = ledger
        .history_page(&cluster, &namespace, before, args.limit as usize, now)
        .await?;
    let names = ledger.names().await?;
    if session.is_json() {
        let event = |it: &Event| json!({"at": it.happened(), "text": it.what.to_string(), "what": it.what});
        let events: Vec<_> = events.iter().map(event).collect();
        output::json(
            &json!({"cluster": cluster, "namespace": namespace, "events": events, "earlier": earlier, "names": names}),
        );
        return Ok(true);
    }
    events.iter().for_each(|event| describe(event, &zone, &names));
    match earlier {
        Some(earlier) => output::line(format!("\nThere is more: add --before {}", sortable(earlier))),
        None if events.is_empty() => output::line("Nothing has been recorded."),
        None => {}
    }
    Ok(true)
}

fn own_zone() -> Zone {
    let name = setting("TZ").or(iana_time_zone::get_timezone().ok());
    name.and_then(|name| name.trim_start_matches(':').parse().ok())
        .unwrap_or(Zone::UTC)
}

/// A namespace that is gone still has its history.
async fn find(session: &Session, ledger: &Ledger, name: &str) -> Result<(String, String), CommandError> {
    let (cluster, namespace) = match name.split_once('/') {
        Some((cluster, namespace)) => (Some(cluster), namespace.to_lowercase()),
        None => (session.only.as_deref(), name.to_lowercase()),
    };
    let mut clusters = Vec::from_iter(ledger.cluster_names().await?);
    clusters.retain(|known| cluster.is_none_or(|cluster| known.eq_ignore_ascii_case(cluster)));
    let mut found = Vec::new();
    for cluster in clusters {
        let has_slept = |event: &Event| matches!(event.what, EventKind::Slept { .. });
        if ledger.status(&cluster, &namespace).await?.is_some()
            || ledger
                .history(&cluster, &namespace, Time::UNIX_EPOCH)
                .await?
                .iter()
                .any(has_slept)
        {
            found.push(cluster);
        }
    }
    let cause = match found.as_slice() {
        [cluster] => return Ok((cluster.clone(), namespace)),
        [] => {
            let known = ledger.statuses(None).await?;
            let hint = did_you_mean(&namespace, known.iter().map(|it| it.summary.name.as_str()));
            format!("the ledger has no namespace named `{name}`{hint}")
        }
        several => format!("{namespace} is in {}; write CLUSTER/{namespace}", several.join(" and ")),
    };
    Err(CommandError::Usage(cause))
}

fn describe(event: &Event, zone: &Zone, names: &Labels) {
    let words = |sentence: Sentence| sentence.spell(names, |time| zone.show_labelled(time));
    output::line(format!(
        "{}  {}",
        paint(DIM, format!("{:<21}", zone.show_labelled(event.happened()))),
        plain(words(event.what.what()))
    ));
    let mut details = Vec::from_iter(event.what.why().map(|why| format!("Why: {}", words(why.sentence()))));
    // An ordinary sleep would fill the page with its workloads. JSON has them.
    if !matches!(event.what, EventKind::Slept { .. }) {
        details.extend(event.what.items());
    }
    for detail in details {
        output::line(paint(DIM, format!("{:<21}  {detail}", "")));
    }
}

//! `doctor -o github`: workflow commands, which GitHub shows beside the lines of a pull request.

use clusternap_core::model::status::advice::Verdict;

use super::edits::outcome;
use super::places::snippet;
use super::unjudged::Tally;
use crate::args::DoctorArgs;
use crate::output::plain;
use crate::repository::{Edit, Judged, NOT_CHECKED, Place, STANDARD_INPUT, Verdicts};

pub(crate) fn report(all: &[Verdicts], edits: &[Edit], args: &DoctorArgs) -> String {
    let level = |fails: bool| if fails { "error" } else { "warning" };
    let mut report = String::new();
    for verdicts in all {
        for judged in verdicts
            .workloads
            .iter()
            .filter(|it| it.advice.verdict != Verdict::Holds)
        {
            let title = format!(
                "{} {}: {}",
                judged.advice.namespace, judged.advice.id, judged.advice.verdict
            );
            report += &command(
                level(judged.fails(args.strict)),
                judged.place.as_ref(),
                title.trim(),
                &explanation(judged),
            );
        }
        for noted in verdicts
            .findings
            .iter()
            .filter(|it| it.fails(false) || it.finding.code == NOT_CHECKED)
        {
            report += &command(
                level(noted.fails(args.strict)),
                noted.place.as_ref(),
                noted.finding.code,
                &noted.finding.message,
            );
        }
        let tally = Tally::of(verdicts);
        let summary = Vec::from_iter(tally.warning().into_iter().chain([tally.summary()])).join(" ");
        report += &command("notice", None, "ClusterNap", &summary);
    }
    for edit in edits {
        report += &command("notice", Some(&edit.place), "ClusterNap", &outcome(&[edit], args.fix));
    }
    report
}

fn explanation(judged: &Judged) -> String {
    let reason = &judged.advice.reason;
    let Some(fix) = judged.advice.fixes.first() else {
        return reason.clone();
    };
    let snippet = snippet(judged.place_of(fix), &[fix]);
    format!(
        "{reason}.\n\nFix: {}\n\n{snippet}\nThen: {}. {}",
        fix.title, fix.then, fix.side_effect
    )
}

fn command(level: &str, place: Option<&Place>, title: &str, message: &str) -> String {
    let data = |text: &str| plain(text.replace('%', "%25").replace('\n', "%0A"));
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.filter(|place| place.file_name() != STANDARD_INPUT);
    let position = place.map(|place| format!("file={},line={},", property(&place.file_name()), place.line));
    format!(
        "::{level} {}title={}::{}\n",
        position.unwrap_or_default(),
        property(title),
        data(message)
    )
}

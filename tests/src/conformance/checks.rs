//! Holds what the product says about a set-up to what the table says.

use anyhow::{Context, Result, ensure};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Fix;
use serde_json::Value;

use super::scene::Scene;
use super::table::{Sleep, Via};

impl Scene<'_> {
    fn is_subject(&self, item: &Value) -> bool {
        format!("{}/{}", item.text("/kind"), item.text("/name")) == self.set_up.subject
    }

    /// What a report of `doctor` says of the subject; null if nothing.
    fn advice<'r>(&self, report: &'r Value) -> &'r Value {
        let is_it = |advice: &&Value| advice["namespace"] == self.name() && self.is_subject(advice);
        report.list("/workloads").iter().find(is_it).unwrap_or(&Value::Null)
    }

    pub fn fixes(&self, report: &Value) -> Vec<Fix> {
        serde_json::from_value(self.advice(report)["fixes"].clone()).unwrap_or_default()
    }

    pub async fn doctor_on_files(&self) -> Result<Value> {
        let file = format!("{}.json", self.name());
        self.stage
            .scratch
            .write(&file, &Value::from(self.manifests.rendered()).to_string())?;
        Ok(self.stage.clusternap(&format!("doctor -f {file}")).await?.1)
    }

    /// On the repository as it is in Git, which is rendered and followed. It has no Git of its own here.
    pub async fn doctor_on_repository(&self, flags: &str) -> Result<Value> {
        let folder = format!("exports/{}", self.name());
        for (name, text) in self.manifests.repository() {
            let file = self.stage.scratch.path.join(&folder).join(name);
            std::fs::create_dir_all(file.parent().context("a file has no folder")?)?;
            std::fs::write(file, text)?;
        }
        Ok(self.stage.clusternap(&format!("doctor -f {folder} {flags}")).await?.1)
    }

    /// `exception` is what the table expects here in place of the plain truth.
    pub fn check_verdict(&self, report: &Value, exception: Option<&String>) -> Result<()> {
        let expected = exception.map_or(self.set_up.sleep.verdict(), String::as_str);
        let (verdict, words) = expected.split_once(": ").unwrap_or((expected, ""));
        let advice = self.advice(report);
        let found = advice["verdict"].as_str().unwrap_or("none");
        ensure!(
            found == verdict && advice.text("/reason").contains(words),
            "expected {expected}; doctor says {advice}"
        );
        let would_shrink = verdict != "reverted" && advice.text("/reason").contains("stay at one");
        let needs_no_fix = ["holds", "none"].contains(&verdict);
        ensure!(
            self.fixes(report).is_empty() == needs_no_fix || (!needs_no_fix && would_shrink),
            "the fixes do not fit the verdict: {advice}"
        );
        Ok(())
    }

    pub fn check_warnings(&self, report: &Value) -> Result<()> {
        let is_ours = |finding: &&Value| {
            let mut words = finding.text("/message").split([' ', ':', ',']);
            finding["severity"] != "info" && words.any(|word| word == self.name())
        };
        let found: Vec<&Value> = report.list("/findings").iter().filter(is_ours).collect();
        // KEDA's own HPA meets a count in Git as any other does.
        let codes = found
            .iter()
            .map(|finding| finding.text("/code"))
            .filter(|code| *code != "hpa-gitops-conflict");
        ensure!(
            codes.eq(self.set_up.findings.iter().map(String::as_str)),
            "doctor warns of {found:?}"
        );
        if let Some(words) = &self.set_up.fix_says {
            let words = words.replace("NS", self.name());
            let fixes = self.fixes(report);
            ensure!(
                fixes.iter().any(|fix| fix.side_effect.contains(&words)),
                "no fix says `{words}`: {fixes:?}"
            );
        }
        Ok(())
    }

    /// The namespace in the output of `status`.
    pub fn status<'r>(&self, report: &'r Value) -> Result<&'r Value> {
        report
            .list("/namespaces")
            .iter()
            .find(|it| it["name"] == self.name())
            .context("status leaves it out")
    }

    pub fn check_state(&self, report: &Value, state: &str, words: &str) -> Result<()> {
        let workload = self
            .status(report)?
            .list("/workloads")
            .iter()
            .find(|it| self.is_subject(it));
        let workload = workload.context("status leaves the subject out")?;
        let says_it = ["/reason", "/notReady"]
            .iter()
            .any(|field| workload.text(field).contains(words));
        let is_right = workload["state"] == state && says_it;
        ensure!(is_right, "expected {state} `{words}`; status says {workload}");
        Ok(())
    }

    /// The warning must name who did it, say whether it will repeat, and carry a fix that `doctor` prints.
    pub async fn check_blame(&self, doctor: &Value) -> Result<()> {
        let record = self.stage.record(self.name()).await?;
        let events = record
            .list("/events")
            .iter()
            .filter(|event| event["what"]["type"] == "scaledBackUp");
        let reverts: Vec<&Value> = events.flat_map(|event| event.list("/what/workloads")).collect();
        let revert = reverts
            .iter()
            .find(|revert| self.is_subject(revert))
            .context("nobody is blamed")?;
        let blame = &revert["blame"];
        let repeats = self.set_up.sleep == Sleep::UndoneAtOnce;
        ensure!(
            blame["by"] == self.set_up.via.actor(),
            "the wrong party is blamed: {blame}"
        );
        ensure!(
            (blame["cause"] == "drift") == repeats,
            "it is wrong about repeating: {blame}"
        );
        let names_deployer = self.set_up.via == Via::Kubectl || blame.text("/act").ends_with(self.name());
        ensure!(names_deployer, "the deployer is not named: {blame}");

        // The others have only a fix that costs replicas, so their warning advises a wake before the deploy.
        let needs_fix = repeats || self.set_up.via.actor() == "argocd";
        let fix: Option<Fix> = serde_json::from_value(revert["fix"].clone())?;
        let is_printed = fix.as_ref().map_or(!needs_fix, |fix| self.fixes(doctor).contains(fix));
        ensure!(
            is_printed,
            "the warning has the fix {fix:?}, and doctor has {:?}",
            self.fixes(doctor)
        );
        Ok(())
    }
}

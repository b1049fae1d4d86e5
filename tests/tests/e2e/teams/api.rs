//! The command line with no rights in a cluster, against `serve` and against the functions.

use std::process::Stdio;

use clusternap_tests::browser::Browser;
use clusternap_tests::process::{Scratch, built, isolated};
use clusternap_tests::serve::WAKE_TOKEN;
use clusternap_tests::slack::{OPERATOR, TEAM};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::dashboard::errands::serve_with;
use crate::lab::*;

/// A machine with no kubeconfig and no configuration file.
struct Laptop<'a> {
    lab: &'a Lab,
    home: Scratch,
    server: String,
    wake_token: Option<&'static str>,
}

impl<'a> Laptop<'a> {
    fn new(lab: &'a Lab, server: &str) -> Result<Self> {
        Ok(Self {
            lab,
            home: Scratch::new()?,
            server: server.into(),
            wake_token: None,
        })
    }

    fn command(&self, line: &str) -> tokio::process::Command {
        let mut command = isolated(built("clusternap").unwrap(), &self.home.path);
        command
            .args(line.replace("NS", &self.lab.ns).split_whitespace())
            .env("CLUSTERNAP_SERVER", &self.server)
            .env("GITHUB_RUN_ID", "4711")
            .envs(self.wake_token.map(|token| ("CLUSTERNAP_WAKE_TOKEN", token)));
        command
    }

    async fn run(&self, line: &str) -> (bool, String) {
        let output = self.command(line).output().await.unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    async fn ok(&self, line: &str) -> String {
        let (is_ok, text) = self.run(line).await;
        assert!(is_ok, "{line}: {text}");
        text
    }

    async fn refused(&self, line: &str, cause: &str) {
        let (is_ok, text) = self.run(line).await;
        assert!(!is_ok && text.contains(cause), "{line}: {text}");
    }

    async fn log_in(&self, browser: &Browser, user: &str) -> Result<()> {
        let mut command = self.command(&format!("login {} --no-browser", self.server));
        let mut login = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
        let mut printed = String::new();
        while !printed.contains("/logins/new") {
            printed += &lines.next_line().await?.unwrap_or_else(|| panic!("{printed}"));
        }
        self.lab.slack.state().signed_in = (user.into(), TEAM.into());
        browser.devtools("Network.clearBrowserCookies", json!({})).await?;
        browser.open(printed.split_whitespace().last().unwrap()).await?;
        browser.click("a.sign-in").await?;
        browser.sees("#code", "-").await?;
        assert!(
            printed.contains(
                browser
                    .evaluate("document.querySelector('#code').innerText")
                    .await?
                    .text("")
            )
        );
        assert_eq!(browser.barriers().await?, json!([]));
        browser.click("#approve button").await?;
        assert!(login.wait().await?.success());
        Ok(())
    }
}

/// The same errands must work on `serve` and on Lambda. The namespace is asleep at first.
async fn run_the_errands(lab: &Lab, server: &str) -> Result<()> {
    let job = Laptop {
        wake_token: Some(WAKE_TOKEN),
        ..Laptop::new(lab, server)?
    };
    job.ok("wake NS --wait --for 1h").await;
    assert!(lab.record().await["holds"]["ci:4711"].is_object());
    assert_eq!(lab.get("Deployment/web").await["status"]["readyReplicas"], 2);
    job.refused("sleep NS", "a wake token can only").await;
    job.refused("history NS", "a wake token can only").await;
    job.ok("resume NS").await;
    lab.wait_for("Deployment/web", 0).await?;

    let browser = Browser::start().await?;
    let developer = Laptop::new(lab, server)?;
    developer.refused("status", "clusternap login").await;
    developer.log_in(&browser, "U1").await?;
    developer.ok("wake NS --wait --for 1h").await;
    let status: Value = developer.ok("status NS -o json").await.parse()?;
    assert_eq!(status["namespaces"][0]["state"], "awake");
    developer
        .refused("schedule --namespace NS --set 09:00-10:00 UTC", "sleep")
        .await;
    developer.refused("sleep NS", "sleep").await;

    let operator = Laptop::new(lab, server)?;
    operator.log_in(&browser, OPERATOR).await?;
    operator.ok("sleep NS").await;
    lab.wait_for("Deployment/web", 0).await?;
    operator.ok("schedule --namespace NS --set Mon 09:00-10:00 UTC").await;
    assert!(
        developer
            .ok("schedule --namespace NS")
            .await
            .contains("Mon 09:00-10:00")
    );
    assert!(developer.ok("history NS").await.contains("Member ops set its hours"));
    assert!(
        developer
            .ok("history NS")
            .await
            .contains("which ended the hold of Member 1")
    );
    assert!(developer.ok("savings -o json").await.parse::<Value>()?["total"].is_object());

    // Whoever may use the emergency stop can revoke anyone's login.
    browser.open(&format!("{server}/logins")).await?;
    assert_eq!(browser.barriers().await?, json!([]));
    browser.click("button[aria-label*='Member 1 on']").await?;
    eventually("the revocation", async || {
        (!developer.run("status").await.0).then_some(())
    })
    .await?;
    developer.refused("status", "clusternap login").await;
    let file = operator.home.path.join(".config/clusternap/credentials.json");
    let stored = std::fs::read(&file)?;
    operator.ok("logout").await;
    std::fs::write(&file, stored)?;
    operator.refused("status", "clusternap login").await;
    Ok(())
}

#[test]
fn people_and_ci_use_the_command_line_through_serve() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let serve = serve_with(lab, SLACK, &[]).await?;
        run_the_errands(lab, &serve.endpoints.dashboard).await
    });
}

#[test]
fn people_and_ci_use_the_command_line_through_the_functions() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let stack = lab.stack(&format!("{EKS}{SLACK}")).await?;
        stack.tick().await?;
        run_the_errands(lab, &stack.endpoints.dashboard).await?;
        stack.idle().await
    });
}

#[test]
fn the_kubectl_plugin_is_for_the_current_namespace() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let other = lab.neighbour("other", Some("never")).await?;
        let serve = lab.serve("", "500ms").await?;
        lab.wait_for("Deployment/web", 0).await?;
        let home = Scratch::new()?;
        std::os::unix::fs::symlink(built("clusternap")?, home.path.join("kubectl-nap"))?;
        let context = json!({"name": "dev", "context": {"cluster": "dev", "user": "nobody", "namespace": lab.ns}});
        let kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "dev", "contexts": [context]});
        let kubeconfig = home.write("kubeconfig", &kubeconfig.to_string())?;
        let mut kubectl = isolated(clusternap_tests::process::tool("kubectl")?, &home.path);
        kubectl
            .args(["nap", "wake", "--wait"])
            .env("PATH", &home.path)
            .env("KUBECONFIG", kubeconfig)
            .env("CLUSTERNAP_SERVER", &serve.endpoints.dashboard)
            .env("CLUSTERNAP_TOKEN", serve.token());
        let output = kubectl.output().await?;
        assert!(output.status.success(), "{output:?}");
        assert_eq!((lab.web(&lab.ns).await, lab.web(&other).await), (2, 0));
        assert_eq!(lab.cli("wake").await.code, 2);
        Ok(())
    });
}

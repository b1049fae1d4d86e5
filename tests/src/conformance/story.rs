//! The whole story on the real controllers, with the webhooks of `infra/` and no tick: a sleep is undone, Slack warns
//! with the fix, the fix is taken, and then the sleep lasts through one deploy and wakes in the middle of another.

use anyhow::{Context, Result, ensure};
use clusternap_core::model::fields::Fields;
use clusternap_core::model::status::advice::Fix;
use serde_json::{Value, json};

use super::scene::Scene;
use super::stage::Stage;
use super::table::Deploy;
use crate::kube::path;
use crate::process::{eventually, isolated, repository, tool};
use crate::serve::{Serve, WAKE_TOKEN, WEBHOOK_SECRET, answer};
use crate::slack::Slack;

pub async fn run_story(stage: &Stage<'_>) -> Result<()> {
    let slack = Slack::start().await?;
    let self_heal = json!({"syncPolicy": {"automated": {"selfHeal": true}}});
    let mut scenes = Vec::new();
    for (name, via, spec) in [
        ("by-argocd", "argocd", self_heal),
        ("by-flux", "kustomization", json!({"interval": "5s"})),
    ] {
        let set_up = json!({"name": name, "via": via, "spec": spec, "sleep": "undone-at-once"});
        let mut scene = Scene::new(stage, serde_json::from_value(set_up)?)?;
        scene.prepare().await?;
        scene.install().await?;
        stage.clusternap(&format!("wake {name}")).await?;
        scenes.push(scene);
    }
    // Its one tick is at the start, while both namespaces are held awake.
    let serve = Serve::start(&stage.config, "127.0.0.1:0", "24h", &Serve::connected_to(&slack.api)).await?;
    for (file, route) in [("argocd-notifications.yaml", "argocd"), ("flux-alert.yaml", "flux")] {
        install(stage, file, route, &serve).await?;
    }
    for scene in &mut scenes {
        let result = play(scene, &serve, &slack).await;
        result.with_context(|| {
            format!(
                "{}\n{}",
                scene.name(),
                std::fs::read_to_string(&serve.log).unwrap_or_default()
            )
        })?;
    }
    let violations = slack.state().violations.clone();
    ensure!(violations.is_empty(), "Slack would refuse these: {violations:?}");
    // The table runs with no webhook.
    stage
        .kube
        .delete("/apis/notification.toolkit.fluxcd.io/v1beta3/namespaces/flux-system/alerts")
        .await?;
    let subscription = "notifications.argoproj.io/subscribe.on-clusternap-sync.clusternap";
    stage
        .kube
        .annotate(&path("argocd", "AppProject/default"), subscription, None)
        .await?;
    serve.stop().await.map(drop)
}

/// Does what the file's header says: puts the address in, and runs the commands with the secret put in.
async fn install(stage: &Stage<'_>, file: &str, route: &str, serve: &Serve) -> Result<()> {
    let text = std::fs::read_to_string(repository().join("infra").join(file))?;
    let placeholder = format!("https://example.invalid/webhook/{route}/CLUSTER");
    let address = format!("{}/webhook/{route}/dev", serve.endpoints.webhook);
    std::fs::create_dir_all(stage.scratch.path.join("infra"))?;
    stage
        .scratch
        .write(&format!("infra/{file}"), &text.replace(&placeholder, &address))?;
    for arguments in text.lines().filter_map(|line| line.strip_prefix("#   kubectl")) {
        let line = format!(r#""$0"{}"#, arguments.replace("THE WEBHOOK SECRET", WEBHOOK_SECRET));
        let mut shell = isolated("sh", &stage.scratch.path);
        shell
            .env("KUBECONFIG", stage.plane.kubeconfig("admin"))
            .args(["-c", &line])
            .arg(tool("kubectl")?);
        let output = shell.output().await?;
        ensure!(
            output.status.success(),
            "kubectl{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}

async fn play(scene: &mut Scene<'_>, serve: &Serve, slack: &Slack) -> Result<()> {
    let stage = scene.stage;
    let name = scene.name().to_string();
    stage.clusternap(&format!("resume {name}")).await?;
    let warning = slack.message(&format!("{name}` was scaled back up")).await?;
    ensure!(
        warning.to_string().contains("This repeats every sleep"),
        "the warning is {warning}"
    );
    ensure!(scene.sight().await?.switch == 3, "it was not left running");

    stage.clusternap(&format!("wake {name} --wait")).await?;
    scene
        .apply_fix(&fix_in(&warning).with_context(|| format!("there is no fix in {warning}"))?)
        .await?;
    scene.until_running().await?;
    stage.clusternap(&format!("resume {name}")).await?;
    scene.manifests.release += 1;
    scene.push(Deploy::Lands).await?;
    scene.let_deployer_act().await?;
    ensure!(
        scene.is_deployed("Deployment/web").await? && scene.sight().await?.is_off,
        "the fixed sleep did not hold"
    );

    // As a CI job does it.
    let http = &serve.endpoints.http;
    let url = format!("{}/wake/dev/{name}", serve.endpoints.webhook);
    let is_ready = async || {
        let (_, body) = answer(http.get(&url).bearer_auth(WAKE_TOKEN)).await.ok()?;
        serde_json::from_str::<Value>(&body).ok()?["ready"].as_bool()
    };
    scene.manifests.release += 1;
    stage.gates.shut(&name);
    let waking = async {
        stage.gates.reached(&name).await?;
        ensure!(
            answer(http.post(&url).bearer_auth(WAKE_TOKEN)).await?.0 == 202,
            "the wake was refused"
        );
        scene.until_subject("woken", |it| it.ready_pods == 3).await?;
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        ensure!(
            is_ready().await == Some(false),
            "it is called ready while the sync can still undo the wake"
        );
        stage.gates.open(&name);
        Ok(())
    };
    futures::try_join!(scene.push(Deploy::Lands), waking)?;
    eventually("the namespace to be ready", async || (is_ready().await?).then_some(())).await?;
    scene.let_deployer_act().await?;
    let after = scene.sight().await?;
    ensure!(
        after.switch == 3 && after.ready_pods == 3,
        "it woke to {}, with {} pods",
        after.switch,
        after.ready_pods
    );
    ensure!(
        slack.saying(&format!("{name}` was scaled back up")).len() == 1,
        "Slack was warned more than once"
    );
    Ok(())
}

/// The fix as a reader of the message has it: the object that it names, and the snippet.
fn fix_in(message: &Value) -> Option<Fix> {
    let text: String = message
        .list("/blocks")
        .iter()
        .map(|block| format!("{}\n", block.text("/text/text")))
        .collect();
    let (title, rest) = text.split_once("*Fix:* ")?.1.split_once(". In ")?;
    Some(Fix {
        target: Default::default(),
        title: title.into(),
        object: rest.split_once(":\n")?.0.into(),
        yaml: rest.split("```").nth(1)?.into(),
        side_effect: String::new(),
        then: clusternap_core::model::status::advice::Verdict::Holds,
    })
}

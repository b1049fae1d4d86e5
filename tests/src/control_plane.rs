//! A real etcd, kube-apiserver and kube-controller-manager, with `infra/cluster.yaml` applied.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use clusternap_core::model::command::new_id;
use serde_json::json;

use crate::aws::authenticator::Authenticator;
use crate::kube::{Kube, path};
use crate::process::{Background, Daemon, Scratch, Server, eventually, free_port, isolated, repository, tool};
use crate::{manifests, operators};

pub struct ControlPlane {
    pub admin: Kube,
    /// The product's own role, as `infra/cluster.yaml` grants it.
    pub role: Kube,
    /// PEM.
    pub certificate: String,
    pub authenticator: Arc<Authenticator>,
    pub scratch: Scratch,
    _parts: (Vec<Daemon>, Server, Option<Background>),
}

pub fn kubeconfig(server: &str, authority: Option<&std::path::Path>, user: serde_json::Value) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": "local", "user": user}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
    })
    .to_string()
}

#[derive(PartialEq)]
enum Controllers {
    Running,
    /// With the one that looks after nodes, and with no stand-in for the kubelet.
    ForNodes,
    Off,
}

impl ControlPlane {
    pub async fn with_controllers() -> Result<Self> {
        Self::launch(Controllers::Running).await
    }

    /// For a real scheduler and real nodes. No pod starts until those run too.
    pub async fn for_nodes() -> Result<Self> {
        Self::launch(Controllers::ForNodes).await
    }

    /// No pods are made, and etcd syncs to disk as it does in production.
    pub async fn without_controllers() -> Result<Self> {
        Self::launch(Controllers::Off).await
    }

    async fn launch(controllers: Controllers) -> Result<Self> {
        let has_a_stand_in_kubelet = controllers == Controllers::Running;
        let controllers = controllers != Controllers::Off;
        clusternap_core::runtime::install_tls();
        let scratch = Scratch::new()?;
        let authenticator = Arc::new(Authenticator::default());
        let webhook = Server::start(|_| authenticator.clone().routes()).await?;
        let admin_token = new_id();
        let role_token = new_id();
        let key = KeyPair::generate(KeySize::Rsa2048)
            .ok()
            .and_then(|key| key.as_der().ok())
            .context("cannot make a service account key")?;
        scratch.write(
            "accounts.key",
            &pem::encode(&pem::Pem::new("PRIVATE KEY", key.as_ref())),
        )?;
        scratch.write(
            "tokens.csv",
            &format!("{admin_token},admin,1,system:masters\n{role_token},clusternap,2,clusternap\n"),
        )?;
        scratch.write("authenticator.yaml", &kubeconfig(&webhook.url, None, json!({})))?;
        // The tests trade the servers' memory for time. The benchmark keeps Go's default.
        let garbage_percent = if controllers { "400" } else { "100" };
        let start = |name: &str, flags: String| {
            Daemon::start(&tool(name)?, &scratch.path.join(format!("{name}.log")), |command| {
                command.args(flags.split_whitespace()).env("GOGC", garbage_percent)
            })
        };
        let etcd = format!("http://127.0.0.1:{}", free_port()?);
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let port = free_port()?;
        let mut daemons = vec![
            start(
                "etcd",
                format!(
                    "--data-dir etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer} \
                 --initial-advertise-peer-urls {peer} --initial-cluster default={peer} --unsafe-no-fsync={controllers}"
                ),
            )?,
            start(
                "kube-apiserver",
                format!(
                    "--etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port} --cert-dir certs \
                 --endpoint-reconciler-type none --service-cluster-ip-range 127.96.0.0/16 --authorization-mode RBAC --token-auth-file tokens.csv \
                 --authentication-token-webhook-config-file authenticator.yaml --authentication-token-webhook-version v1 \
                 --service-account-issuer https://kubernetes.invalid --service-account-key-file accounts.key \
                 --service-account-signing-key-file accounts.key"
                ),
            )?,
        ];
        let url = format!("https://127.0.0.1:{port}");
        let authority = scratch.path.join("certs/apiserver.crt");
        let connect = async || {
            let certificate = std::fs::read_to_string(&authority).ok()?;
            let roots = reqwest::Certificate::from_pem_bundle(certificate.as_bytes()).ok()?;
            let admin = Kube {
                http: reqwest::Client::builder()
                    .no_proxy()
                    .tls_certs_only(roots)
                    .build()
                    .ok()?,
                url: url.clone(),
                token: admin_token.clone(),
            };
            admin.get("/readyz").await.ok().map(|_| (admin, certificate))
        };
        let log = || std::fs::read_to_string(scratch.path.join("kube-apiserver.log")).unwrap_or_default();
        let (admin, certificate) = eventually("the API server", connect).await.with_context(log)?;
        scratch.write(
            "admin.yaml",
            &kubeconfig(&url, Some(&authority), json!({"token": admin_token})),
        )?;
        scratch.write(
            "role.yaml",
            &kubeconfig(&url, Some(&authority), json!({"token": role_token})),
        )?;
        if controllers {
            let left_out = if has_a_stand_in_kubelet {
                ",-node-lifecycle-controller"
            } else {
                ""
            };
            let flags = format!(
                "--kubeconfig admin.yaml --secure-port 0 --leader-elect=false --kube-api-qps 500 --kube-api-burst 500 \
                 --horizontal-pod-autoscaler-sync-period 1s --controllers *{left_out}"
            );
            daemons.push(start("kube-controller-manager", flags)?);
        }
        let kubelet = has_a_stand_in_kubelet.then(|| operators::kubelet(&admin));
        let plane = Self {
            role: admin.as_user(&role_token),
            admin,
            certificate,
            authenticator,
            scratch,
            _parts: (daemons, webhook, kubelet),
        };
        plane.install().await?;
        Ok(plane)
    }

    /// Applies the product's manifest, and waits until its policies are in force.
    pub async fn install(&self) -> Result<()> {
        self.admin
            .apply_yaml(&std::fs::read_to_string(repository().join("infra/cluster.yaml"))?)
            .await?;
        self.admin.apply(&manifests::cron_job("default", "probe")).await?;
        let forbidden = json!({"metadata": {"labels": {"probe": "true"}}});
        let probe = format!("{}?dryRun=All", path("default", "CronJob/probe"));
        let is_denied = async || {
            self.role
                .request(
                    reqwest::Method::PATCH,
                    &probe,
                    "application/merge-patch+json",
                    Some(&forbidden),
                )
                .await
                .ok()
                .filter(|(status, _)| *status == 422)
        };
        eventually("the admission policy", is_denied).await.map(drop)
    }

    /// The kubeconfig of `admin` or of `role`.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.scratch.path.join(format!("{user}.yaml"))
    }

    /// Runs `kubectl`, `helm` or `helm3` as the administrator. `CHART` stands for the sample chart.
    pub async fn run(&self, line: &str) -> Result<String> {
        let chart = repository().join("tests/chart");
        let mut words = line.split_whitespace().map(|word| {
            if word == "CHART" {
                chart.as_os_str()
            } else {
                word.as_ref()
            }
        });
        let program = tool(&words.next().unwrap_or_default().to_string_lossy())?;
        let output = isolated(program, &self.scratch.path)
            .env("KUBECONFIG", self.kubeconfig("admin"))
            .args(words)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "{line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Installs the small CRDs of these kinds, and waits until they are served.
    pub async fn install_kinds(&self, kinds: &[&str]) -> Result<()> {
        for kind in kinds {
            let definition = manifests::crd(kind);
            self.admin.apply(&definition).await?;
            let is_served = async || {
                self.admin.get(&path("", kind)).await.ok()?;
                let groups = self.admin.get("/apis").await.ok()?.to_string();
                groups.contains(definition["spec"]["group"].as_str()?).then_some(())
            };
            eventually(kind, is_served).await?;
        }
        Ok(())
    }

    /// Waits until the namespace's Deployments and StatefulSets have just the pods that they want, and those are ready.
    pub async fn settle(&self, namespace: &str) -> Result<()> {
        let is_settled = async || {
            let mut all = self.admin.items(&path(namespace, "Deployment")).await.ok()?;
            all.extend(self.admin.items(&path(namespace, "StatefulSet")).await.ok()?);
            let is_steady = |it: &serde_json::Value| {
                let has_count =
                    |field: &str| it["status"][field].as_i64().unwrap_or_default() == it["spec"]["replicas"];
                it["status"]["observedGeneration"] == it["metadata"]["generation"]
                    && ["replicas", "updatedReplicas", "readyReplicas"]
                        .into_iter()
                        .all(has_count)
            };
            all.iter().all(is_steady).then_some(())
        };
        eventually(&format!("the workloads of {namespace}"), is_settled).await
    }
}

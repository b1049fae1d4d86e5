//! `doctor -f` on repositories, with the real `kubectl kustomize`, Helm and Git, and no cluster.

mod bounds;
mod fixes;
mod reports;
mod settled;
mod side_effects;
mod verdicts;
mod workflow;

use std::collections::BTreeMap;

use clusternap_core::manifest::to_yaml;
use clusternap_tests::process::{Scratch, built, isolated, tool};

use crate::lab::*;

struct Repository(Scratch);

impl Repository {
    fn with(files: &[(&str, String)]) -> Self {
        let repository = Self(Scratch::new().unwrap());
        files.iter().for_each(|(name, text)| repository.write(name, text));
        repository
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.0.path.join(name).parent().unwrap()).unwrap();
        self.0.write(name, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path.join(name)).unwrap()
    }

    /// Runs a line of Bash in it, as GitHub does, with the product, the tools and its own `.bin` on the PATH.
    async fn shell(&self, line: &str) -> Output {
        let folders = [
            self.0.path.join(".bin/any"),
            built("clusternap").unwrap(),
            tool("helm").unwrap(),
        ];
        let path: String = folders
            .iter()
            .map(|it| format!("{}:", it.parent().unwrap().display()))
            .collect();
        let mut command = isolated("bash", &self.0.path);
        command
            .env("PATH", path + &std::env::var("PATH").unwrap())
            .args(["-e", "-c", line]);
        let output = command.output().await.unwrap();
        Output {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    async fn doctor(&self, arguments: &str) -> Output {
        self.shell(&format!("clusternap doctor -f {arguments}")).await
    }

    /// Lines of `namespace/name verdict deployer`, sorted.
    async fn verdicts(&self, arguments: &str) -> Vec<String> {
        let report = self.doctor(&format!("{arguments} -o json")).await.json();
        let line = |it: &Value| {
            let [namespace, name, verdict, by] =
                ["/namespace", "/name", "/verdict", "/managedBy"].map(|key| it.text(key));
            format!("{namespace}/{name} {verdict} {by}").trim().to_string()
        };
        let mut lines: Vec<String> = report.list("/workloads").iter().map(line).collect();
        lines.sort();
        lines
    }

    async fn snapshot(&self) -> BTreeMap<String, String> {
        let names = self.shell("find . -type f -not -path './.*'").await.out;
        names.lines().map(|name| (name.into(), self.read(name))).collect()
    }
}

fn yaml(objects: &[Value]) -> String {
    objects.iter().map(to_yaml).collect::<Vec<_>>().join("---\n")
}

fn without_namespace(mut object: Value) -> Value {
    merge(&mut object, &json!({"metadata": {"namespace": null}}));
    object
}

/// A Deployment that names no namespace.
fn web(name: &str, replicas: i64) -> String {
    yaml(&[without_namespace(deployment("", name, replicas))])
}

/// It heals itself, and deploys into the namespace of its own name.
fn application(name: &str, path: &str) -> Value {
    let spec = json!({
        "source": {"repoURL": "https://git.invalid/team/fleet.git", "path": path},
        "destination": {"namespace": name},
        "syncPolicy": {"automated": {"selfHeal": true}},
    });
    object("Application", "argocd", name, spec)
}

fn kustomization(name: &str, path: &str) -> Value {
    let spec = json!({"path": path, "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
    object("Kustomization", "flux-system", name, spec)
}

fn release(namespace: &str, spec: Value) -> Value {
    let mut release = object(
        "HelmRelease",
        namespace,
        "web",
        json!({"chartRef": {"kind": "OCIRepository", "name": "web"}}),
    );
    merge(&mut release["spec"], &spec);
    release
}

/// The files of a chart in `chart/`, which sets a count only if its value `count` is not empty.
fn chart() -> [(&'static str, String); 3] {
    let template = web("web", 7).replace(
        "  replicas: 7\n",
        "{{- with .Values.count }}\n  replicas: {{ . }}\n{{- end }}\n",
    );
    [
        (
            "chart/Chart.yaml",
            "apiVersion: v2\nname: shop\nversion: 0.1.0\n".into(),
        ),
        ("chart/values.yaml", "count: 2\n".into()),
        ("chart/templates/web.yaml", template),
    ]
}

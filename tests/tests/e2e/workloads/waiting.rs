//! What a scheduled sleep waits for, and what keeps it from beginning at all.

use crate::lab::*;

async fn start_job(lab: &Lab) -> Result<()> {
    lab.add([deployment(&lab.ns, "web", 2)]).await?;
    lab.tool("kubectl create job backup --image example.invalid/backup:1")
        .await?;
    let has_a_pod = async || (lab.kube.items(&lab.path("Pod")).await.ok()?.len() == 3).then_some(());
    eventually("the Job's pod", has_a_pod).await
}

#[test]
fn a_sleep_waits_for_a_job_for_a_bounded_time_and_says_so() {
    let rule = |wait: &str| format!("namespaces: [{{match: {{names: ['t*']}}, waitForJobs: {wait}}}]");
    for (config, minutes, is_role_old) in [
        (String::new(), 60, false),
        (rule("10m"), 10, false),
        (String::new(), 60, true),
    ] {
        with_lab(async |lab| {
            start_job(lab).await?;
            lab.proxy.fail(usize::MAX, Fault::Status(403), move |call| {
                is_role_old && call.path.contains("/jobs?")
            });
            let product = lab.product(&config);
            let report = product.tick().await;
            let summary = product.summary(&report);
            assert!(
                report.is_clean() && summary.reason.to_string().contains("waits for Job/backup"),
                "{summary:?}"
            );
            assert!(lab.ok("plan").await.out.contains("waits for Job/backup"));
            assert_eq!(product.later(minutes - 1).tick().await.turned_off, 0);
            assert_eq!(product.later(1).tick().await.turned_off, 1);
            Ok(())
        });
    }
}

#[test]
fn the_wait_ends_with_the_job_and_a_persons_sleep_does_not_wait() {
    for line in ["run", "sleep NS"] {
        with_lab(async |lab| {
            start_job(lab).await?;
            lab.proxy
                .fail(usize::MAX, Fault::Status(503), |call| call.path.contains("/jobs?"));
            assert!(lab.cli("run").await.err.contains("its Jobs cannot be listed"));
            lab.proxy.heal();
            lab.ok("run").await;
            assert_eq!(lab.web(&lab.ns).await, 2);
            if line == "run" {
                lab.tool("kubectl delete job backup").await?;
            }
            lab.ok(line).await;
            assert_eq!(lab.web(&lab.ns).await, 0, "{line}");
            Ok(())
        });
    }
}

#[test]
fn a_sleep_does_not_make_a_first_install_pass_for_ready() {
    with_lab(async |lab| {
        let tick = async {
            let exists = async || lab.kube.get(&lab.path("Deployment/web")).await.ok();
            eventually("the install", exists).await.unwrap();
            lab.ok("run").await.out
        };
        let (install, said) = tokio::join!(
            lab.tool("helm install shop CHART --set tag=broken --wait --timeout 6s"),
            tick
        );
        assert!(install.is_err() && said.contains("waits for Deployment/web"), "{said}");
        assert_eq!(lab.web(&lab.ns).await, 3);
        Ok(())
    });
}

#[test]
fn a_misspelt_exclusion_counts_beside_other_unknown_annotations() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        for key in ["clusternap/colour", "clusternap/exlude"] {
            lab.kube.annotate(&lab.namespace_path(), key, Some("true")).await?;
        }
        assert!(lab.cli("run").await.err.contains("did you mean `clusternap/exclude`"));
        assert_eq!(lab.web(&lab.ns).await, 2);
        Ok(())
    });
}

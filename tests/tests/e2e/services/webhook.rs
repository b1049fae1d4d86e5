//! The routes for machines.

use clusternap_tests::serve::{WAKE_TOKEN, WEBHOOK_SECRET};
use futures::{StreamExt, stream};

use crate::lab::*;

#[test]
fn bad_events_are_refused_by_name_and_reconcile_nothing() {
    with_lab(async |lab| {
        let stack = lab.stack(EKS).await?;
        let endpoints = &stack.endpoints;
        let argocd = |secret: &str, body: &str| {
            endpoints
                .http
                .post(format!("{}/webhook/argocd/dev", endpoints.webhook))
                .bearer_auth(secret)
                .body(body.to_string())
        };
        let heartbeat = r#"{"involvedObject": {"kind": "Kustomization"}, "reason": "ReconciliationSucceeded"}"#;
        for (request, status, cause) in [
            (endpoints.flux("dev", "wrong", "{"), 401, "X-Signature"),
            (endpoints.flux("deb", WEBHOOK_SECRET, "{}"), 404, "did you mean `dev`"),
            (endpoints.flux("dev", WEBHOOK_SECRET, "{"), 400, "not JSON"),
            (endpoints.flux("dev", WEBHOOK_SECRET, "{}"), 400, "involvedObject"),
            (
                endpoints.flux("dev", WEBHOOK_SECRET, &" ".repeat((1 << 20) + 1)),
                413,
                "1 MiB",
            ),
            (endpoints.flux("dev", WEBHOOK_SECRET, heartbeat), 200, "ignored"),
            (argocd(WAKE_TOKEN, r#"{"app": "a"}"#), 401, "bearer secret"),
            (argocd(WEBHOOK_SECRET, "[]"), 400, "`app`"),
        ] {
            let (found, body) = answer(request).await?;
            assert!(found == status && body.contains(cause), "{cause}: {found} {body}");
        }
        assert!(lock(&stack.function("Reconciler").invocations).is_empty());
        stack.idle().await
    });
}

#[test]
fn a_route_with_no_secret_refuses_everyone() {
    with_lab(async |lab| {
        let serve = Serve::start(
            &lab.configure(LOCAL)?,
            "127.0.0.1:0",
            "1h",
            &[("CLUSTERNAP_WEBHOOK_SECRET", "")],
        )
        .await?;
        let endpoints = &serve.endpoints;
        let wake = endpoints
            .http
            .post(format!("{}/wake/dev/{}", endpoints.webhook, lab.ns))
            .header("authorization", "Bearer ");
        for request in [
            endpoints.flux("dev", "", "{}"),
            endpoints.signed("commands", "", 0, &[]),
            wake,
        ] {
            assert_eq!(answer(request).await?.0, 401);
        }
        Ok(())
    });
}

#[test]
fn a_thousand_events_cause_a_handful_of_reconciles_and_the_last_is_not_lost() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        // Asleep already, so that the first tick has nothing to follow.
        lab.ok("run").await;
        lab.settle().await?;
        let serve = lab.serve("", "1h").await?;
        lab.proxy.take();
        let began = std::time::Instant::now();
        let flood = stream::iter(0..999)
            .map(|n| answer(serve.endpoints.flux_applied(&format!("other-{n}"), "web")))
            .buffer_unordered(16);
        assert!(flood.all(async |answer| answer.unwrap().0 == 202).await);
        lab.kube
            .apply_as("kustomize-controller", &deployment(&lab.ns, "web", 2))
            .await?;
        answer(serve.endpoints.flux_applied(&lab.ns, "web")).await?;
        let allowed = 2 * (began.elapsed().as_secs() / 4 + 1);
        eventually("the last event's reconcile", async || {
            (lab.record().await["entries"][0]["stage"] == "left-running").then_some(())
        })
        .await?;
        // Each look reads the pause, alone or with all the records.
        let calls = Vec::from_iter(lab.proxy.take().into_iter().map(|call| call.path));
        let is_a_look = |path: &&String| path.contains("configmaps/pause") || path.contains("configmaps?&limit");
        assert!(
            (2..=allowed).contains(&(calls.iter().filter(is_a_look).count() as u64)),
            "{calls:?}"
        );
        Ok(())
    });
}

#[test]
fn separate_function_instances_share_the_debounce() {
    with_lab(async |lab| {
        let stack = lab.stack(EKS).await?;
        let began = std::time::Instant::now();
        for _ in 0..8 {
            stack.function("Webhook").go_cold();
            assert_eq!(answer(stack.endpoints.flux_applied(&lab.ns, "web")).await?.0, 202);
        }
        let allowed = 2 * (began.elapsed().as_secs() / 4 + 1);
        stack.idle().await?;
        assert!((2..=allowed).contains(&(lock(&stack.function("Reconciler").invocations).len() as u64)));
        Ok(())
    });
}

#[test]
fn a_ci_job_holds_a_namespace_and_can_do_nothing_else() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let stack = lab.stack(EKS).await?;
        stack.tick().await?;
        let http = &stack.endpoints.http;
        let url = format!("{}/wake/dev/{}", stack.endpoints.webhook, lab.ns);
        let is_ready = async || {
            serde_json::from_str::<Value>(&answer(http.get(&url).bearer_auth(WAKE_TOKEN)).await.unwrap().1).unwrap()["ready"]
                == true
        };
        for (suffix, token, status) in [
            ("", WEBHOOK_SECRET, 401),
            ("x", WAKE_TOKEN, 404),
            ("?for=73h", WAKE_TOKEN, 400),
            ("?for=0s", WAKE_TOKEN, 400),
            ("?until=2020-01-01", WAKE_TOKEN, 400),
            ("?until=2999-01-01", WAKE_TOKEN, 400),
            ("?until=6pm&for=1h", WAKE_TOKEN, 400),
            ("?sleep=1", WAKE_TOKEN, 400),
        ] {
            assert_eq!(
                answer(http.post(format!("{url}{suffix}")).bearer_auth(token)).await?.0,
                status,
                "{suffix}"
            );
        }
        assert!(!is_ready().await);
        assert_eq!(
            answer(http.post(format!("{url}?for=1h&as=job-123")).bearer_auth(WAKE_TOKEN))
                .await?
                .0,
            202
        );
        stack.idle().await?;
        assert!(is_ready().await && lab.record().await["holds"]["ci:job-123"].is_object());
        assert_eq!(lab.web(&lab.ns).await, 2);

        let until = format!("{url}?until=tomorrow+6pm+UTC&as=job-123");
        assert_eq!(answer(http.post(until).bearer_auth(WAKE_TOKEN)).await?.0, 202);
        stack.idle().await?;
        let hold = &lab.record().await["holds"]["ci:job-123"];
        assert!(hold["until"].as_str().unwrap().ends_with("T18:00:00Z"), "{hold}");
        Ok(())
    });
}

#[test]
fn a_limited_token_wakes_only_its_own_namespaces() {
    with_lab(async |lab| {
        let other = lab.neighbour("other", Some("never")).await?;
        let serve = lab.serve("", "1h").await?;
        assert_eq!(lab.cli("token NS").await.code, 2);
        let printed = lab
            .cli_with(
                "token dev/NS-*",
                [("CLUSTERNAP_WAKE_TOKEN".into(), WAKE_TOKEN.into())].into(),
            )
            .await;
        for (namespace, status) in [(&other, 202), (&lab.ns, 403)] {
            let wake = serve
                .endpoints
                .http
                .post(format!("{}/wake/dev/{namespace}", serve.endpoints.webhook));
            assert_eq!(answer(wake.bearer_auth(printed.out.trim())).await?.0, status);
        }
        Ok(())
    });
}

#[test]
fn an_argo_cd_notification_comes_through_event_bridge_too() {
    with_lab(async |lab| {
        lab.add([deployment(&lab.ns, "web", 2)]).await?;
        let stack = lab.stack(EKS).await?;
        stack.tick().await?;
        lab.kube
            .apply_as("argocd-controller", &deployment(&lab.ns, "web", 2))
            .await?;
        let event = |cluster: &str| json!({"detail-type": "any", "detail": {"clusternap": cluster, "app": "shop", "destination": {"namespace": lab.ns}}});
        let webhook = stack.function("Webhook");
        assert!(
            webhook
                .invoke(event("deb"))
                .await
                .unwrap_err()
                .to_string()
                .contains("did you mean `dev`")
        );
        webhook.invoke(event("dev")).await?;
        stack.idle().await?;
        assert_eq!(lab.record().await["entries"][0]["stage"], "left-running");
        Ok(())
    });
}

//! A wrong tag, a window, and an analysis that runs in the background.

use e2e::prelude::*;
use e2e::{TimeSeries, now};

use crate::faults::{A0, B0, C0};
use crate::plugin::expect;

/// A daily window that opens this many hours from now, and when that is.
async fn window(hours: i32) -> Result<(Value, String)> {
    let at = format!("@{}", now() as i64 / 60 * 60 + 3600 * i64::from(hours));
    let date =
        async |format: &str| anyhow::Ok(e2e::run("date", &["-u", "-d", &at, format], "").await?.trim().to_owned());
    Ok((json!([{"schedule": date("+%-M %-H * * *").await?, "duration": "2h"}]), date("+%FT%TZ").await?))
}

#[test]
#[ignore = "needs the lab"]
fn a_wrong_tag_and_a_closed_window_hold_an_update_with_every_replica_up() {
    scenario(async |lab| {
        let (closed, start) = window(5).await?;
        let manifest = Manifest::new("metrics").spec(json!({"rollout": {"trigger": "Automatic", "windows": closed}}));
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;
        let with = |image: &str| manifest.clone().spec(json!({"image": image})).json().to_string();

        let wrong = with("quay.io/m3db/m3dbnode:no-such-tag");
        expect(lab, "deploy -f - --timeout 5m", &wrong, 1, &["cannot pull quay.io/m3db/m3dbnode:no-such-tag"]).await?;
        expect(lab, "plan -f -", &with(NEXT_IMAGE), 0, &[&format!("wait for the window that opens at {start}")])
            .await?;
        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        assert!(text(&cluster.wait_reason("Ready", "WaitingForWindow").await?["message"]).contains(&start));
        expect(lab, "status metrics", "", 0, &[&format!("the next opens at {start}")]).await?;
        assert!(monitor.audit().await?.is_quiet());

        cluster.patch(json!({"rollout": {"windows": window(-1).await?.0}})).await?;
        cluster.wait_ready().await?;
        let mut went_down = monitor.finish().await?.went_down;
        went_down.sort();
        assert_eq!(went_down, [A0, B0, C0]);
        lab.wait_for_none(Kind::Job, "").await
    });
}

async fn report_errors(cluster: &Cluster, errors: [f64; 3]) -> Result<()> {
    let sample = |(pod, value)| {
        TimeSeries::new(&[("__name__", "errors"), ("cluster", "metrics"), ("pod", pod)], now() * 1000, value)
    };
    let samples = || [A0, B0, C0].into_iter().zip(errors).map(sample).collect();
    eventually("a write", async || cluster.database()?.remote_write(samples()).await).await
}

#[test]
#[ignore = "needs the lab"]
fn a_shared_analysis_compares_the_canary_with_the_rest_and_fails_it_in_a_pause() {
    scenario(async |lab| {
        let of = |pods: &str| format!(r#"max(errors{{cluster="{{{{ .Cluster }}}}", pod=~"{{{{ .{pods} }}}}"}})"#);
        let query = format!("{} - {}", of("UpdatedPods"), of("RemainingPods"));
        let shared = format!("prometheus:\n  query: '{query}'\nmax: 5\ninterval: 1h\n");
        let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "analyses"}, "data": {"errors": shared}});
        let analysis = json!({"configMapKeyRef": {"name": "analyses", "key": "errors"}, "interval": "2s"});
        let rollout = json!({"trigger": "Automatic", "onFailure": "Rollback", "analysis": analysis, "steps": [{"pods": 1}, {"pause": {}}]});
        let manifest = Manifest::new("metrics").spec(json!({"rollout": rollout}));
        let cluster = lab.create(&manifest).await?;
        let monitor = cluster.monitor().await?;

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_blocker_naming("AnalysisAllowed", &["configmap/analyses", "does not exist"]).await?;
        let file = format!("{config}\n---\n{}", manifest.spec(json!({"image": NEXT_IMAGE})).json());
        expect(lab, "plan -f -", &file, 0, &["spec.rollout.analysis would be inconclusive now", "is empty"]).await?;
        report_errors(&cluster, [10.0, 7.0, 8.0]).await?;
        eventually("plan to find the samples", async || {
            expect(lab, "plan -f -", &file, 0, &["would pass now, with 0"]).await
        })
        .await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [IMAGE; 3]);

        lab.apply_object(&config).await?;
        let has_passed = |status: &Value| {
            let (rollout, last) = (&status["rollout"], items(&status["measurements"]).last()?);
            (rollout["phase"] == "Paused" && rollout["background"]["tally"]["passed"].as_u64() >= Some(2))
                .then(|| last.clone())
        };
        let last = cluster.wait_status("measurements in the pause", has_passed).await?;
        assert_eq!((&last["background"], &last["value"]), (&json!(true), &json!("2")));
        expect(lab, "status metrics", "", 0, &["passed, 0 failed"]).await?;

        report_errors(&cluster, [20.0, 7.0, 8.0]).await?;
        let is_back =
            |status: &Value| (status["rollout"]["phase"] == "RolledBack").then(|| status["rollout"]["failure"].clone());
        let failure = cluster.wait_status("the rollback", is_back).await?;
        assert!(text(&failure).contains("in the background failed: 12 is above the maximum of 5"), "{failure}");
        assert_eq!(monitor.finish().await?.went_down, [A0; 2]);
        Ok(())
    });
}

//! `spec.rollout`: steps, analysis by each provider, and what follows a failure.

use e2e::Series;
use e2e::prelude::*;

const PROMETHEUS: &str = "http://judges:9090";
const REPORT: &str = "http://judges:8080/report.json";

/// A real Prometheus that scrapes itself and a node, and a web server that wants the password in the Secret `login`.
async fn start_judges(lab: &Lab) -> Result<()> {
    let config = r#"{global: {scrape_interval: 1s}, scrape_configs: [{job_name: self, static_configs: [{targets: ["localhost:9090"]}]}, {job_name: nodes, static_configs: [{targets: ["metrics-rep1-0.m3dbnode-metrics:9004"]}]}]}"#;
    let prometheus = format!(
        "echo '{config}' >/work/prometheus.yml && cd /work && exec prometheus --config.file=prometheus.yml --storage.tsdb.path=data"
    );
    let report = json!({"state": "ok", "checks": [{"errors": 0}, {"errors": 2}]});
    let web = format!(
        "cd /work && echo '{report}' >report.json && echo /:me:hush >users && exec httpd -f -p 8080 -c /work/users"
    );
    let container = |name: &str, script: &str, port: u16| {
        json!({
            "name": name,
            "image": "prometheus:lab",
            "command": ["sh", "-c", script],
            "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1},
            "volumeMounts": [{"name": "work", "mountPath": "/work"}],
        })
    };
    let object = |kind: &str, name: &str, field: &str, content: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name, key("for-analysis"): "true"}}, field: content});
    let pod = json!({
        "containers": [container("prometheus", &prometheus, 9090), container("web", &web, 8080)],
        "volumes": [{"name": "work", "emptyDir": {}}],
        "terminationGracePeriodSeconds": 0,
    });
    let service =
        json!({"selector": {"app": "judges"}, "ports": [{"name": "a", "port": 9090}, {"name": "b", "port": 8080}]});
    let login = json!({"header": "Basic bWU6aHVzaA==\n"});
    let objects = [
        object("Secret", "login", "stringData", login),
        object("Service", "judges", "spec", service),
        object("Pod", "judges", "spec", pod),
    ];
    // The namespace's service account comes a moment after the namespace.
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    eventually("the judges to be accepted", async || lab.apply_object(&list).await).await.map(drop)
}

async fn wait_for_judges(lab: &Lab) -> Result<()> {
    let query = format!("{PROMETHEUS}/api/v1/query?query=min(min_over_time(up[3s]))");
    eventually("Prometheus to have scraped both a few times", async || {
        let reply = lab.kubectl(&["exec", "metrics-rep1-0", "--", "wget", "-qO-", &query]).await?;
        ensure!(reply.contains(r#""1"]"#), "{reply}");
        Ok(())
    })
    .await
}

/// The analysis in the manual's canary, with our Prometheus and no waiting.
fn manuals_analysis() -> Result<Value> {
    let page = std::fs::read_to_string(e2e::repository().join("docs/how-to/rollouts.md"))?;
    let example: Value =
        serde_saphyr::from_str(page.split("```").find_map(|it| it.strip_prefix("yaml\n")).context("no example")?)?;
    let steps = items(&example["spec"]["rollout"]["steps"]);
    let mut step = steps.iter().find(|step| step["analysis"].is_object()).context("no analysis")?.clone();
    step["analysis"]["prometheus"]["address"] = json!(PROMETHEUS);
    step["analysis"]["count"] = json!(1);
    Ok(step)
}

fn login(secret: &str) -> Value {
    json!([{"name": "Authorization", "secretKeyRef": {"name": secret, "key": "header"}}])
}

fn job(script: &str) -> Value {
    let container = json!({"name": "test", "image": IMAGE, "command": ["sh", "-c", script]});
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

async fn wait_phase(cluster: &Cluster, phase: &str) -> Result<Value> {
    let pick = |status: &Value| (status["rollout"]["phase"] == phase).then(|| status.clone());
    cluster.wait_status(&format!("the rollout is {phase}"), pick).await
}

/// Returns once status shows the effect.
async fn steer(cluster: &Cluster, request: &str) -> Result<()> {
    let before = cluster.get().await?["status"]["steered"].take();
    cluster.annotate(&format!("rollout={request}")).await?;
    cluster.wait_status(&format!("{request} is taken"), |status| (status["steered"] != before).then_some(())).await
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|entry| text(&entry[field])).collect()
}

#[test]
#[ignore = "needs the lab"]
fn steps_and_pauses_lead_through_every_provider() {
    scenario(async |lab| {
        start_judges(lab).await?;
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[3, 1, 1])).await?;
        let mut monitor = cluster.monitor().await?;
        wait_for_judges(lab).await?;

        let series = Series::fresh();
        let (selector, value) = (series.selector(), series.value());
        let rollout = json!({"trigger": "Automatic", "maxUnavailable": "70%", "steps": [
            {"pods": 1},
            {"pause": {}},
            {"analysis": {"prometheus": {"query": selector}, "min": value, "max": value, "count": 2, "interval": "1s"}},
            {"analysis": {"prometheus": {"address": PROMETHEUS, "query": r#"min(up{job=~"self|a&b"}) + 1"#}, "min": 2}},
            {"analysis": {"web": {"url": REPORT, "headers": login("login"), "jsonPath": "$.checks[*].errors"}, "max": 2}},
            {"analysis": {"job": job(r#"[ "$M3DB_UPDATED_PODS" = metrics-rep0-2 ] && wget -qO- "http://m3coordinator-$M3DB_CLUSTER:7201/health""#)}},
            manuals_analysis()?,
            {"pause": {"duration": "1s"}},
            {"groups": 1},
            {"pause": {"duration": "1h"}},
        ]});
        cluster.patch(json!({"image": NEXT_IMAGE, "rollout": rollout})).await?;
        assert!(text(&cluster.wait_blocker("Promoted").await?["advice"]).contains("rollout=promote"));
        let status = wait_phase(&cluster, "Paused").await?;
        assert_eq!((&status["rollout"]["updatedPods"], &status["rollout"]["totalPods"]), (&json!(1), &json!(5)));
        assert_eq!(monitor.audit().await?.went_down, ["metrics-rep0-2"]);

        let database = cluster.database()?;
        database.write(series).await?;
        eventually("the series to be indexed", async || database.finds(series).await?.then_some(()).context("not yet"))
            .await?;
        steer(&cluster, "promote").await?;
        let at_last_step = |status: &Value| {
            assert!(status["rollout"]["phase"] != "Failed" && status["rollout"]["inconclusive"] == 0, "{status}");
            (status["rollout"]["step"] == 9).then(|| status.clone())
        };
        let measurements = cluster.wait_status("the last step", at_last_step).await?["measurements"].take();
        assert_eq!(
            column(&measurements, "provider"),
            ["prometheus", "prometheus", "prometheus", "web", "job", "prometheus"]
        );
        assert_eq!(column(&measurements, "result"), ["Passed"; 6]);
        assert_eq!(column(&measurements, "value")[1..4], [&value.to_string(), "2", "0, 2"]);
        assert_eq!(lab.names(Kind::Job, &format!("{}=analysis", key("component"))).await?.len(), 1);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE, NEXT_IMAGE, NEXT_IMAGE, IMAGE, IMAGE]);
        assert_eq!(monitor.audit().await?.most_down_at_once, 2);

        steer(&cluster, "promote").await?;
        let status = cluster.wait_ready().await?;
        assert_eq!(monitor.finish().await?.went_down, ["metrics-rep1-0", "metrics-rep2-0"]);
        assert_eq!(column(&status["history"], "image"), [IMAGE, NEXT_IMAGE]);
        assert_eq!(column(&status["history"], "outcome"), ["Completed"; 2]);
        assert!(status["rollout"].is_null());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_failure_pauses_or_rolls_back_and_a_restart_needs_no_approval() {
    scenario(async |lab| {
        start_judges(lab).await?;
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        wait_for_judges(lab).await?;

        let query = |address: &str, query: &str| json!({"prometheus": {"address": address, "query": query}, "max": 0});
        let failures = [
            (json!({"prometheus": {"query": "no_such_series"}, "max": 0}), "Inconclusive", "is empty"),
            (query(PROMETHEUS, "no_such_series"), "Inconclusive", "is empty"),
            (query(PROMETHEUS, "vector(0) / 0"), "Inconclusive", "NaN"),
            (query(PROMETHEUS, "max(up)"), "Failed", "1 is above the maximum of 0"),
            (query(PROMETHEUS, "sum("), "Error", "parse error"),
            (query("http://nobody:8099", "up"), "Error", "nobody does not resolve"),
            (json!({"web": {"url": REPORT}}), "Failed", "status 401"),
            (json!({"web": {"url": REPORT, "headers": login("absent")}}), "Error", "secret/absent does not exist"),
            (json!({"job": job("exit 1")}), "Failed", "job/metrics-test-"),
        ];
        // An edit of the steps takes the rollout up again, and its first step is done already.
        for (index, (mut analysis, result, words)) in failures.into_iter().enumerate() {
            analysis["consecutiveErrorLimit"] = json!(0);
            let steps = json!([{"pods": 1}, {"analysis": analysis}]);
            cluster.patch(json!({"image": NEXT_IMAGE, "rollout": {"steps": steps}})).await?;
            if index == 0 {
                cluster.annotate("update=enabled").await?;
            }
            let status = wait_phase(&cluster, if result == "Inconclusive" { "Paused" } else { "Failed" }).await?;
            let last = &status["measurements"][index];
            assert!(last["result"] == result && text(&last["message"]).contains(words), "{analysis}: {last}");
        }
        cluster.wait_reason("Stalled", "RolloutFailed").await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE, IMAGE, IMAGE]);

        steer(&cluster, "abort").await?;
        wait_phase(&cluster, "RolledBack").await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [IMAGE; 3]);
        assert_eq!(monitor.audit().await?.went_down, ["metrics-rep0-0"; 2]);

        let rollout = json!({"trigger": "Automatic", "steps": null, "progressDeadline": "5s", "onFailure": "Rollback"});
        cluster.patch(json!({"image": "quay.io/m3db/m3dbnode:no-such-tag", "rollout": rollout})).await?;
        let status = wait_phase(&cluster, "RolledBack").await?;
        let stalled = find(&status["conditions"], "type", "Stalled");
        assert!(
            stalled["reason"] == "RolledBack" && text(&stalled["message"]).contains("no progress for 5s"),
            "{stalled}"
        );
        assert_eq!(column(&status["history"], "outcome"), ["Completed", "Failed", "Failed"]);
        assert_eq!(cluster.each_pod(Pod::image).await?, [IMAGE; 3]);
        assert!(text(&stalled["message"]).contains("no-such-tag cannot be pulled"), "{stalled}");
        assert!(monitor.audit().await?.is_quiet());

        cluster.annotate("paused=true").await?;
        let now = cluster.get().await?["status"]["conditions"][0]["lastUpdateTime"].take();
        let rollout = json!({"progressDeadline": null, "restartAt": now, "historyLimit": 2});
        cluster.patch(json!({"image": IMAGE, "rollout": rollout})).await?;
        cluster.wait_blocker("NotPaused").await?;
        assert!(monitor.audit().await?.is_quiet());
        steer(&cluster, "promote").await?;
        let status = cluster.wait_ready().await?;
        let went_down = monitor.finish().await?.went_down;
        assert_eq!(went_down.last_chunk(), Some(&["metrics-rep1-0", "metrics-rep2-0"].map(String::from)));
        assert_eq!(column(&status["history"], "outcome"), ["Failed", "Completed"]);
        eventually("revisions beyond the history to go", async || {
            let mut kept = lab.names(Kind::ConfigMap, "").await?;
            kept.retain(|name| name.starts_with("m3db-revision-"));
            ensure!(kept.len() == 2, "{kept:?}");
            Ok(())
        })
        .await
    });
}

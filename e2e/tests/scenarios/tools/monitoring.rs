//! The metrics, the alerts, the dashboard, and what the chart has for them and for users' roles.

use e2e::prelude::*;
use e2e::{SmallDisks, repository, run};

use super::promql::{Scrape, between};
use super::{Folder, read};

const ALERTS: &str = "integrations/prometheus/alerts.yaml";
const ALERT_TESTS: &str = "integrations/prometheus/alerts.test.yaml";
const DASHBOARDS: [&str; 2] = ["integrations/grafana/dashboard.json", "integrations/grafana/database.json"];
/// What the PodMonitor and the Prometheus Operator add to M3's metrics.
const TARGET_LABELS: [&str; 5] = ["namespace", "cluster", "pod", "job", "instance"];

fn dashboards() -> Result<Value> {
    DASHBOARDS.into_iter().map(read).collect()
}

async fn chart(values: &str) -> Result<Value> {
    let yaml = run("helm", &["template", "m3db-operator", "helm/m3db-operator", "--set", values], "").await?;
    Ok(Value::Array(serde_saphyr::from_multiple(&yaml)?))
}

/// As `address:port`, of a cluster that has pods of every tier.
async fn pod_monitors_targets(lab: &Lab, cluster: &str) -> Result<Vec<String>> {
    let monitor = find(&chart("podMonitor.enabled=true").await?, "kind", "PodMonitor")["spec"].clone();
    let tiers = &monitor["selector"]["matchExpressions"][0];
    let mut targets = Vec::new();
    for tier in items(&tiers["values"]).iter().map(text) {
        let pods = lab.list(Kind::Pod, &format!("{}={tier}", text(&tiers["key"]))).await?;
        let pod = pods.into_iter().map(Pod).find(|pod| pod.label("cluster").split('.').next() == Some(cluster));
        let pod = pod.with_context(|| format!("no pod is a {tier}"))?;
        let port = |endpoint: &Value| {
            find(&pod["spec"]["containers"][0]["ports"], "name", text(&endpoint["port"]))["containerPort"].as_u64()
        };
        let ports: Vec<_> = items(&monitor["podMetricsEndpoints"]).iter().filter_map(port).collect();
        assert_eq!(ports.len(), if tier == "m3dbnode" { 2 } else { 1 }, "{tier}");
        targets.extend(ports.iter().map(|port| format!("{}:{port}", e2e::host(pod.ip()))));
    }
    Ok(targets)
}

fn nested<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).iter().flat_map(move |item| items(&item[field]))
}

/// Each query of the alerts and the dashboard, with the labels that are read from its result.
fn queries<'a>(alerts: &'a Value, dashboards: &'a Value) -> Vec<(&'a str, Vec<&'a str>)> {
    let rules = nested(&alerts["groups"], "rules")
        .map(|rule| (text(&rule["expr"]), between(text(&rule["annotations"]["summary"]), "$labels.", "}}").collect()));
    let panels = nested(dashboards, "panels")
        .flat_map(|panel| items(&panel["targets"]))
        .map(|target| (text(&target["expr"]), between(text(&target["legendFormat"]), "{{", "}}").collect()));
    let variables = items(dashboards)
        .iter()
        .flat_map(|it| items(&it["templating"]["list"]))
        .filter(|variable| variable["type"] == "query");
    let variables = variables.map(|variable| {
        let arguments = between(text(&variable["query"]), "label_values(", ")").next().unwrap_or_default();
        let (query, label) = arguments.rsplit_once(", ").unwrap_or_default();
        (query, vec![label])
    });
    rules.chain(panels).chain(variables).collect()
}

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn promtool_accepts_every_query_and_fires_every_alert() -> Result<()> {
    run("promtool", &["test", "rules", ALERT_TESTS], "").await?;
    let (alerts, tests, dashboard) = (read(ALERTS)?, read(ALERT_TESTS)?, dashboards()?);
    for rule in nested(&alerts["groups"], "rules") {
        let fires = |test: &Value| test["alertname"] == rule["alert"] && !items(&test["exp_alerts"]).is_empty();
        assert!(nested(&tests["tests"], "alert_rule_test").any(fires), "no test fires {}", rule["alert"]);
        let link = text(&rule["annotations"]["runbook_url"]);
        let (page, anchor) = link.split_once('#').unwrap_or((link, ""));
        let page =
            std::fs::read_to_string(repository().join(page)).with_context(|| format!("{}'s link", rule["alert"]))?;
        let is_it = |line: &str| {
            line.starts_with('#') && line.to_lowercase().replace(' ', "-").replace('\'', "").ends_with(anchor)
        };
        assert!(page.lines().any(is_it), "{link} leads to no heading");
    }

    let rules = queries(&alerts, &dashboard).into_iter().enumerate().map(
        |(index, (query, _))| json!({"record": format!("query{index}"), "expr": query.replace("$__rate_interval", "1m")}),
    );
    let folder = Folder::new()?;
    let file = folder.write("rules.yaml", &json!({"groups": [{"name": "all", "rules": rules.collect::<Value>()}]}))?;
    run("promtool", &["check", "rules", &file], "").await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn queries_and_docs_match_a_real_scrape() {
    scenario(async |lab| {
        let backup = json!({"destination": "s3://backups/metrics", "endpoint": "http://127.0.0.1:1", "secretName": "login", "schedule": "0 0 1 1 *", "verifySchedule": "0 0 1 1 *"});
        let cluster = lab.apply(&Manifest::new("metrics").unschedulable().spec(json!({"backup": backup}))).await?;
        cluster.wait_condition("Ready", false).await?;
        let stack = json!({
            "etcd": {"replicas": 1},
            "aggregator": {"image": "quay.io/m3db/m3aggregator:v1.5.0"},
            "coordinator": {"image": IMAGE, "replicas": 1},
            "containerResources": {"limits": {"memory": "3Gi"}},
        });
        let small = SmallDisks::create(lab, 1).await?;
        let stack =
            lab.create(&small.for_nodes(Manifest::new("stack").sizes(&[1]).with_managed_etcd().spec(stack))).await?;
        let operator = lab.operator();
        let scraped = eventually("the cluster's metrics", async || {
            let scraped = operator.get(&operator.leader().await?, "/metrics").await?;
            let value = |words: &[&str]| {
                let line = scraped.lines().find(|line| words.iter().all(|word| line.contains(word)));
                line.and_then(|line| line.rsplit(' ').next()?.parse::<u64>().ok())
            };
            ensure!(value(&["cluster_desired_nodes", lab.namespace(), r#"group="a""#]) == Some(1));
            ensure!(value(&["cluster_healthy_nodes", lab.namespace(), r#"cluster="metrics""#]) == Some(0));
            ensure!(value(&["cluster_etcd_has_leader", lab.namespace()]) == Some(1));
            ensure!(value(&["cluster_desired_pods", lab.namespace(), r#"tier="aggregators""#]) == Some(2));
            ensure!(value(&["cluster_blockers", lab.namespace(), r#"cluster="metrics""#]) > Some(0));
            ensure!(value(&["cluster_volume_size_bytes", lab.namespace(), "stack-rep0-0"]) == Some(64 << 20));
            ensure!(value(&["cluster_memory_limit_bytes", lab.namespace(), "stack-rep0-0"]) == Some(3 << 30));
            ensure!(value(&["actions_total"]) > Some(0));
            for client in ["kubernetes", "etcd"] {
                ensure!(value(&["client_calls_total", client, r#"result="ok""#]) > Some(0), "no call to {client}");
            }
            Ok(scraped)
        })
        .await?;

        let (alerts, dashboards) = (read(ALERTS)?, dashboards()?);
        let check_all = |scrape: &Scrape| {
            queries(&alerts, &dashboards).iter().try_for_each(|(query, shown)| scrape.check(query, shown))
        };
        let recorded = std::fs::read_to_string(repository().join("e2e/recordings/metrics.txt"))?;
        let scrape = Scrape::parse(&scraped).and(&recorded, &TARGET_LABELS);
        check_all(&scrape)?;
        let targets = pod_monitors_targets(lab, "stack").await?;
        if e2e::on_real_m3() {
            e2e::Sample::write(&stack).await?;
            stack.wait_settled().await?;
            eventually("M3 itself to have every metric", async || {
                let mut live = Scrape::parse(&scraped);
                for target in &targets {
                    live = live
                        .and(&run("curl", &["-fsS", &format!("http://{target}/metrics")], "").await?, &TARGET_LABELS);
                }
                check_all(&live)
            })
            .await?;
        }
        for wrong in [
            "m3db_operator_leaders",
            "rate(commitlog_writes_queued[1m]) / commitlog_queue_capacity",
            r#"coordinator_write_errors{code="500"}"#,
            "sum by (group) (m3db_operator_cluster_state)",
            r#"m3db_operator_cluster_condition{type="Ready"}"#,
            r#"m3db_operator_cluster_rollout_phase{phase=~"Failed|Aborted"}"#,
        ] {
            assert!(scrape.check(wrong, &[]).is_err(), "{wrong} passed");
        }
        let docs = std::fs::read_to_string(repository().join("docs/how-to/monitoring.md"))?;
        for name in scrape.names().filter(|name| !name.ends_with("_sum") && !name.ends_with("_count")) {
            assert!(docs.contains(&format!("`{}`", name.trim_end_matches("_bucket"))), "{name} is not in the docs");
        }

        eventually("the Service to answer", async || {
            let url = "http://m3db-operator-metrics.m3db-system.svc.cluster.local:8080/metrics";
            ensure!(run("curl", &["-fsS", "--max-time", "10", url], "").await?.contains("m3db_operator_leader"));
            Ok(())
        })
        .await
    });
}

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn the_chart_serves_the_prometheus_operator_on_request() -> Result<()> {
    let bare = chart("metricsService=false").await?;
    for kind in ["Service", "ServiceMonitor", "PodMonitor", "PrometheusRule"] {
        assert!(find(&bare, "kind", kind).is_null(), "{kind}");
    }
    let values =
        "metricsService=false,serviceMonitor.enabled=true,serviceMonitor.labels.team=a,prometheusRule.enabled=true";
    let objects = chart(values).await?;
    let (service, monitor) = (find(&objects, "kind", "Service"), find(&objects, "kind", "ServiceMonitor"));
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().context("no selector")? {
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
    assert_eq!(monitor["metadata"]["labels"]["team"], "a");
    assert_eq!(
        monitor["spec"]["endpoints"],
        json!([{"port": service["spec"]["ports"][0]["name"], "honorLabels": true}])
    );
    assert_eq!(find(&objects, "kind", "PrometheusRule")["spec"], read(ALERTS)?);
    let linked = chart("prometheusRule.enabled=true,prometheusRule.repositoryUrl=https://git.example.com/m3/").await?;
    let rule = &find(&linked, "kind", "PrometheusRule")["spec"]["groups"][0]["rules"][0];
    assert_eq!(rule["annotations"]["runbook_url"], "https://git.example.com/m3/docs/reference/runbook.md");
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn the_built_in_roles_cover_clusters() {
    scenario(async |lab| {
        for role in ["view", "edit"] {
            lab.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).await?;
        }
        let manifest = Manifest::new("metrics").unschedulable().json().to_string();
        let create = async |user| lab.kubectl_with(&["create", "-f", "-", "--as", user], &manifest).await;
        eventually("an editor to create", async || create("edit").await).await?;
        eventually("a viewer to read", async || lab.kubectl(&["get", "m3dbcluster/metrics", "--as=view"]).await)
            .await?;
        let patch = ["patch", "m3dbcluster/metrics", "--type=merge", "-p={}", "--subresource=status", "--as=edit"];
        for refused in [create("view").await, lab.kubectl(&patch).await] {
            assert!(format!("{refused:?}").contains("Forbidden"), "{refused:?}");
        }
        Ok(())
    });
}

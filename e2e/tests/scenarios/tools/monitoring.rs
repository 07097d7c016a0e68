//! The metrics, the alerts, the dashboard, and what the chart has for them and for users' roles.

use e2e::prelude::*;
use e2e::{repository, run};

use super::promql::{Scrape, between};
use super::{Folder, read};

const ALERTS: &str = "integrations/prometheus/alerts.yaml";
const ALERT_TESTS: &str = "integrations/prometheus/alerts.test.yaml";
const DASHBOARD: &str = "integrations/grafana/dashboard.json";
/// The one metric that is M3's own.
pub const COLD_WRITES: &str = "database_series_cold_writes";

fn nested<'a>(list: &'a Value, field: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).iter().flat_map(move |item| items(&item[field]))
}

/// Each query of the alerts and the dashboard, with the labels that are read from its result.
fn queries<'a>(alerts: &'a Value, dashboard: &'a Value) -> Vec<(&'a str, Vec<&'a str>)> {
    let rules = nested(&alerts["groups"], "rules")
        .map(|rule| (text(&rule["expr"]), between(text(&rule["annotations"]["summary"]), "$labels.", "}}").collect()));
    let panels = nested(&dashboard["panels"], "targets")
        .map(|target| (text(&target["expr"]), between(text(&target["legendFormat"]), "{{", "}}").collect()));
    let variables = items(&dashboard["templating"]["list"]).iter().filter(|variable| variable["type"] == "query");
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
    let (alerts, tests, dashboard) = (read(ALERTS)?, read(ALERT_TESTS)?, read(DASHBOARD)?);
    for rule in nested(&alerts["groups"], "rules") {
        let fires = |test: &Value| test["alertname"] == rule["alert"] && !items(&test["exp_alerts"]).is_empty();
        assert!(nested(&tests["tests"], "alert_rule_test").any(fires), "no test fires {}", rule["alert"]);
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
        let stack = json!({"etcd": {"replicas": 1}, "aggregator": {"image": "quay.io/m3db/m3aggregator:v1.5.0"}});
        lab.apply(&Manifest::new("stack").sizes(&[1]).with_managed_etcd().spec(stack)).await?;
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
            ensure!(value(&["actions_total"]) > Some(0));
            for client in ["kubernetes", "etcd"] {
                ensure!(value(&["client_calls_total", client, r#"result="ok""#]) > Some(0), "no call to {client}");
            }
            Ok(scraped)
        })
        .await?;

        let scrape = Scrape::parse(&scraped);
        for (query, shown) in queries(&read(ALERTS)?, &read(DASHBOARD)?) {
            if !query.contains(COLD_WRITES) {
                scrape.check(query, &shown)?;
            }
        }
        for wrong in [
            "m3db_operator_leaders",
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
    let render = async |values: &str| {
        let yaml = run("helm", &["template", "m3db-operator", "helm/m3db-operator", "--set", values], "").await?;
        anyhow::Ok(Value::Array(serde_saphyr::from_multiple(&yaml)?))
    };
    let bare = render("metricsService=false").await?;
    for kind in ["Service", "ServiceMonitor", "PrometheusRule"] {
        assert!(find(&bare, "kind", kind).is_null(), "{kind}");
    }
    let values =
        "metricsService=false,serviceMonitor.enabled=true,serviceMonitor.labels.team=a,prometheusRule.enabled=true";
    let objects = render(values).await?;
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

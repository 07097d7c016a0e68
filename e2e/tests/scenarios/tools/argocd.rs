//! The health check and the actions, in Argo CD's own Lua.

use e2e::prelude::*;
use e2e::run;

use super::Folder;

pub(super) async fn argocd(command: &str, cluster: &Value, action: &[&str]) -> Result<String> {
    let folder = Folder::new()?;
    let file = folder.write("cluster.yaml", cluster)?;
    let settings = "--argocd-cm-path=integrations/argocd/argocd-cm.yaml";
    run("argocd", &[&["admin", "settings", "resource-overrides", command, &file, settings], action].concat(), "").await
}

pub(super) async fn health(cluster: &Value) -> Result<String> {
    let printed = argocd("health", cluster, &[]).await?;
    Ok(printed.lines().find_map(|line| line.strip_prefix("STATUS: ")).context(printed.clone())?.to_owned())
}

pub(super) async fn offered(cluster: &Value) -> Result<String> {
    let table = argocd("list-actions", cluster, &[]).await?;
    let mut names: Vec<_> = table.lines().filter_map(|row| row.trim().strip_suffix("false")).map(str::trim).collect();
    names.sort_unstable();
    Ok(names.join(" "))
}

/// With one condition true, or none, and the requests that apply.
fn cluster(holds: &str, requests: &[&str]) -> Value {
    let steps = json!([{"pods": 1}, {"pause": {}}, {"analysis": {"web": {"url": "http://check"}}}]);
    let mut cluster = Manifest::new("metrics").spec(json!({"rollout": {"steps": steps}})).json().clone();
    let condition =
        |name| json!({"type": name, "status": if name == holds { "True" } else { "False" }, "message": name});
    let conditions = ["Ready", "Reconciling", "Stalled"].map(condition);
    cluster["metadata"]["generation"] = json!(2);
    cluster["status"] = json!({"observedGeneration": 2, "conditions": conditions, "requests": requests});
    cluster
}

fn with(mut cluster: Value, part: &str, field: &str, value: Value) -> Value {
    cluster[part][field] = value;
    cluster
}

fn annotated(cluster: Value, name: &str, value: &str) -> Value {
    with(cluster, "metadata", "annotations", json!({key(name): value}))
}

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn each_state_has_its_health_and_its_actions() -> Result<()> {
    let (pending, rolled_back) = (cluster("", &["update", "restart"]), cluster("Stalled", &["retry"]));
    for (cluster, expected_health, expected_actions) in [
        (with(cluster("", &[]), "status", "observedGeneration", json!(-1)), "Progressing", ""),
        (cluster("Ready", &["restart", "a later one"]), "Healthy", "restart"),
        (with(cluster("Ready", &["restart"]), "metadata", "generation", json!(3)), "Progressing", ""),
        (with(rolled_back.clone(), "metadata", "generation", json!(3)), "Progressing", ""),
        (pending.clone(), "Suspended", "restart update"),
        (annotated(pending, "update", "enabled"), "Suspended", "restart"),
        (
            cluster("Reconciling", &["pause", "promote", "promote-all", "abort"]),
            "Progressing",
            "abort pause promote promote-all",
        ),
        (rolled_back.clone(), "Degraded", "retry"),
        (annotated(rolled_back, "rollout", "retry"), "Progressing", ""),
    ] {
        let (health, actions) = tokio::try_join!(health(&cluster), offered(&cluster))?;
        assert_eq!((health.as_str(), actions.as_str()), (expected_health, expected_actions), "{cluster}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn each_action_writes_its_one_field() -> Result<()> {
    // Lua has one empty table for `{}` and `[]`, and this spec holds two `{}` that must stay.
    let cluster = cluster("Ready", &[]);
    let changes = async |action| {
        let diff = argocd("run-action", &cluster, &[action]).await?;
        let changed = diff.lines().filter_map(|line| line.strip_prefix(['<', '>']));
        anyhow::Ok(changed.map(str::trim).collect::<Vec<_>>().join(" "))
    };
    for (action, annotation) in [
        ("update", "update: enabled"),
        ("pause", "paused: \"true\""),
        ("promote", "rollout: promote"),
        ("promote-all", "rollout: promote-all"),
        ("abort", "rollout: abort"),
        ("retry", "rollout: retry"),
    ] {
        assert_eq!(changes(action).await?, format!("annotations: {}", key(annotation)));
    }
    let now = || k8s_openapi::jiff::Timestamp::now().as_second();
    let (before, restart) = (now(), changes("restart").await?);
    let time = restart.strip_prefix("restartAt: ").context(restart.clone())?.trim_matches('"');
    assert!((before..=now()).contains(&time.parse::<k8s_openapi::jiff::Timestamp>()?.as_second()), "{time}");
    Ok(())
}

//! What a failed scenario prints, since its namespace is about to go.

use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use crate::{Kind, Lab, Pod, items, text};

const LONGEST_SECTION: Duration = Duration::from_secs(20);

pub(crate) async fn describe(lab: &Lab) -> String {
    let mut report = String::new();
    for name in lab.names(Kind::Cluster, "").await.unwrap_or_default() {
        let cluster = lab.cluster(&name);
        let status = async { Ok(serde_saphyr::to_string(&cluster.get().await?["status"])?) };
        report += &section(&format!("status of {name}"), status).await;
        report += &section(&format!("placement of {name}"), async { Ok(cluster.placement().await?.to_string()) }).await;
    }
    report += &section("objects", lab.kubectl(&["get", "statefulsets,pods,pvc,pdb", "-o", "wide"])).await;
    let events = async { Ok(last(25, lab.kubectl(&["events"]).await?.lines())) };
    report += &section("last events", events).await;

    let pods = lab.list(Kind::Pod, "").await.unwrap_or_default().into_iter().map(Pod);
    for pod in pods.filter(|pod| !pod.is_ready() || pod.restarts() > 0).take(3) {
        let containers = ["initContainers", "containers"].iter().flat_map(|list| items(&pod["spec"][list]));
        for container in containers.map(|container| text(&container["name"])) {
            let logs = ["logs", pod.name(), "-c", container, "--tail=15"];
            report += &section(&format!("log of {}, {container}", pod.name()), lab.kubectl(&logs)).await;
        }
    }
    let logs = async {
        let logs = lab.operator().logs().await?;
        let relevant = |line: &&str| line.contains(lab.namespace()) || line.contains("panicked");
        Ok(last(40, logs.lines().filter(relevant)))
    };
    report += &section("the operator's last lines about this namespace", logs).await;
    report + &section("the operator's pods", lab.operator().lab().kubectl(&["get", "pods"])).await
}

async fn section(title: &str, body: impl Future<Output = Result<String>>) -> String {
    let body = match timeout(LONGEST_SECTION, body).await {
        Ok(body) => body.unwrap_or_else(|error| format!("({error:#})")),
        Err(_) => "(no answer)".to_owned(),
    };
    format!("--- {title}\n{}\n", body.trim_end())
}

fn last<'a>(count: usize, lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<&str> = lines.collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

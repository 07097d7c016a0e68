//! The operator that `scripts/test` installed from the chart.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::{Kind, Lab, Pod, eventually, key, text};

const NAMESPACE: &str = "m3db-system";
const NAME: &str = "m3db-operator";
const PODS: &str = "operator.m3db.io/component=operator";

pub struct Operator {
    lab: Lab,
}

impl Operator {
    pub(crate) fn new(lab: &Lab) -> Self {
        Self { lab: lab.in_namespace(NAMESPACE) }
    }

    /// The tools, in the operator's own namespace.
    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// Those that are not on their way out.
    pub async fn pods(&self) -> Result<Vec<Pod>> {
        Ok(self.lab.list(Kind::Pod, PODS).await?.into_iter().map(Pod).filter(|pod| !pod.is_terminating()).collect())
    }

    pub async fn leader(&self) -> Result<Pod> {
        eventually("a leader", async || {
            let lease = self.lab.get(Kind::Lease, NAME).await?;
            let holder = text(&lease["spec"]["holderIdentity"]);
            let leader = self.pods().await?.into_iter().find(|pod| holder.starts_with(pod.name()));
            leader.with_context(|| format!("the Lease is held by {holder:?}"))
        })
        .await
    }

    /// That of its Deployment.
    pub async fn image(&self) -> Result<String> {
        self.lab
            .kubectl(&["get", "deployment", NAME, "--output=jsonpath={.spec.template.spec.containers[0].image}"])
            .await
    }

    /// Every replica's log, one after another.
    pub async fn logs(&self) -> Result<String> {
        self.lab.kubectl(&["logs", "--selector", PODS, "--tail=-1"]).await
    }

    /// `/metrics`, `/healthz` or `/readyz` of one replica.
    pub async fn get(&self, pod: &Pod, path: &str) -> Result<String> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(client
            .get(format!("http://{}:8080{path}", crate::host(pod.ip())))
            .send()
            .await?
            .error_for_status()?
            .text()
            .await?)
    }

    /// One replica's folder in `/proc`. Its image has no shell to look round with.
    pub fn process(&self, pod: &Pod) -> Result<PathBuf> {
        let is_it = |folder: &PathBuf| {
            let variables = std::fs::read_to_string(folder.join("environ")).unwrap_or_default();
            variables.split('\0').any(|it| it.strip_prefix("POD_NAME=") == Some(pod.name()))
        };
        std::fs::read_dir("/proc")?.flatten().map(|entry| entry.path()).find(is_it).context("it has no process")
    }

    /// Installs or upgrades the release, with more arguments for Helm. For exclusive scenarios.
    pub async fn install(&self, arguments: &[&str]) -> Result<()> {
        self.require_exclusive()?;
        let values = format!("--values={}", self.lab.state().join("operator-values.yaml").display());
        let chart = self.lab.released_chart();
        let upgrade =
            ["upgrade", "--install", NAME, &chart, &values, "--take-ownership", "--force-conflicts", "--wait"];
        self.lab.helm(&[&upgrade, arguments].concat()).await?;
        Ok(())
    }

    /// For exclusive scenarios.
    pub async fn uninstall(&self) -> Result<()> {
        self.require_exclusive()?;
        self.lab.helm(&["uninstall", NAME]).await?;
        self.lab.wait_for_none(Kind::Pod, PODS).await
    }

    /// Leaves Kubernetes as if it had never been installed, so every cluster goes too. For exclusive scenarios.
    pub async fn remove(&self) -> Result<()> {
        self.require_exclusive()?;
        let [clusters, backups] = ["clusters", "backups"].map(|it| format!("crd/m3db{it}.operator.m3db.io"));
        self.lab.kubectl(&["annotate", &clusters, &key("delete-all-clusters=true")]).await?;
        self.lab.kubectl(&["delete", &clusters, &backups, "--timeout=3m"]).await?;
        self.uninstall().await
    }

    /// Undoes what an exclusive scenario may have left: other operators, cordons, and changes to ours.
    pub(crate) async fn restore(&self) -> Result<()> {
        let ours = format!("--selector=app.kubernetes.io/name={NAME}");
        let elsewhere = format!("--field-selector=metadata.namespace!={NAMESPACE}");
        let namespaces = "--output=jsonpath={.items[*].metadata.namespace}";
        for namespace in
            self.lab.kubectl(&["get", "deployments", "-A", &ours, &elsewhere, namespaces]).await?.split_whitespace()
        {
            self.lab.in_namespace(namespace).kubectl(&["delete", "deployments", &ours, "--cascade=foreground"]).await?;
        }
        self.lab.kubectl(&["uncordon", "--selector=kubernetes.io/hostname"]).await?;
        self.install(&[]).await
    }

    fn require_exclusive(&self) -> Result<()> {
        ensure!(
            self.lab.is_exclusive(),
            "other scenarios share this operator: move this one to the module `exclusive`"
        );
        Ok(())
    }
}

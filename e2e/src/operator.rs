//! The operator that `scripts/test` installed from the chart.

use anyhow::{Context, Result, ensure};

use crate::{Kind, Lab, Pod, eventually, text};

const NAMESPACE: &str = "m3db-system";
const NAME: &str = "m3db-operator";
const CHART: &str = "helm/m3db-operator";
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

    /// Installs or upgrades the release, with more arguments for Helm. For exclusive scenarios.
    pub async fn install(&self, arguments: &[&str]) -> Result<()> {
        self.require_exclusive()?;
        let values = format!("--values={}", self.lab.state().join("operator-values.yaml").display());
        let upgrade = ["upgrade", "--install", NAME, CHART, &values, "--take-ownership", "--force-conflicts", "--wait"];
        self.lab.helm(&[&upgrade, arguments].concat()).await?;
        Ok(())
    }

    /// For exclusive scenarios.
    pub async fn uninstall(&self) -> Result<()> {
        self.require_exclusive()?;
        self.lab.helm(&["uninstall", NAME]).await?;
        self.lab.wait_for_none(Kind::Pod, PODS).await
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

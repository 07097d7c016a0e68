//! Other ways to run the operator: confined to a namespace, and outside the cluster.

use std::fs::File;

use e2e::Sample;
use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn one_namespace_under_a_role() {
    scenario(async |lab| {
        let (operator, flag) = (lab.operator(), format!("-namespace={}", lab.namespace()));
        operator
            .install(&[
                "--set",
                &format!(
                    "watchNamespace={},extraArgs={{{flag}}},networkPolicies=null,writeSecrets=false",
                    lab.namespace()
                ),
            ])
            .await?;
        eventually("the earlier operator to stop", async || {
            for pod in operator.lab().list(Kind::Pod, "name=m3db-operator").await? {
                ensure!(items(&pod["spec"]["containers"][0]["args"]).contains(&json!(flag)), "one still runs");
            }
            Ok(())
        })
        .await?;
        let elsewhere = lab.in_namespace(&format!("{}-other", lab.namespace()));
        lab.kubectl(&["create", "namespace", elsewhere.namespace()]).await?;
        let as_operator = ["get", "m3dbclusters", "--as=system:serviceaccount:m3db-system:m3db-operator"];
        lab.kubectl(&as_operator).await?;
        assert!(elsewhere.kubectl(&as_operator).await.is_err(), "its role reaches beyond the namespace");

        let ignored = elsewhere.apply(&Manifest::new("metrics").unschedulable()).await?;
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1])).await?;
        Sample::write(&cluster).await?;
        // By default, a tenant cannot open a namespace that its administrator has closed.
        cluster.patch(json!({"networkPolicy": {"clients": [{"namespaceSelector": {}}]}})).await?;
        let refusal = cluster.wait_blocker("WriteAccepted").await?;
        assert!(text(&refusal["advice"]).contains("networkPolicies: true"), "{refusal}");
        assert_eq!(lab.names(Kind::NetworkPolicy, "").await?, [""; 0]);
        cluster.delete().await?;

        let managed = lab.apply(&Manifest::new("managed").sizes(&[1]).with_managed_etcd()).await?;
        let stalled = managed.wait_reason("Stalled", "WriteRefused").await?;
        assert!(text(&stalled["message"]).contains("readSecrets and writeSecrets"), "{stalled}");
        assert_eq!(lab.names(Kind::Pod, &format!("{}=etcd", key("component"))).await?, [""; 0]);
        managed.delete().await?;
        let ignored = ignored.get().await?;
        lab.kubectl(&["delete", "namespace", elsewhere.namespace(), "--wait=false"]).await?;
        assert!(ignored["metadata"]["finalizers"].is_null() && ignored["status"]["conditions"].is_null(), "{ignored}");
        Ok(())
    });
}

/// How many POSTs the API server has passed on to pods.
async fn proxied_posts(lab: &Lab) -> Result<f64> {
    let metrics = lab.kubectl(&["get", "--raw", "/metrics"]).await?;
    let words = ["apiserver_request_total{", r#"resource="pods""#, r#"subresource="proxy""#];
    let is_post = |line: &&str| words.iter().all(|word| line.contains(word)) && !line.contains(r#"verb="GET""#);
    Ok(metrics.lines().filter(is_post).filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
}

#[test]
#[ignore = "needs the lab"]
fn outside_the_cluster_through_the_proxy() {
    scenario(async |lab| {
        lab.operator().uninstall().await?;
        let before = proxied_posts(lab).await?;
        // Cargo puts tests in `deps`, beside the programs.
        let this_test = std::path::PathBuf::from(std::env::args().next().context("no program name")?);
        let program = this_test.ancestors().nth(2).context("no target folder")?.join("m3db-operator");
        let log_path = lab.state().join("logs/operator-outside.log");
        lab.note(&format!("the operator logs to {}", log_path.display()));
        let log = File::create(log_path)?;
        let mut operator = tokio::process::Command::new(program)
            .args(["-proxy", "-debug", "-human-time", "-namespace", lab.namespace(), "-listen", "127.0.0.1:0"])
            .arg("-kubecfg-file")
            .arg(lab.state().join("kubeconfig"))
            // So that only the flag can lead it to the lab, and nothing to another cluster.
            .env("KUBECONFIG", lab.state().join("no-such-kubeconfig"))
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true)
            .spawn()?;

        let work = async {
            let cluster = lab.create(&Manifest::new("metrics").sizes(&[1])).await?;
            Sample::write(&cluster).await?;
            ensure!(proxied_posts(lab).await? > before, "it reached the pods without the proxy");
            cluster.delete().await
        };
        tokio::select! {
            outcome = work => outcome,
            status = operator.wait() => anyhow::bail!("the operator ended: {}", status?),
        }
    });
}

//! `spec.networkPolicy`, and what is left open on the port that takes writes.

use e2e::prelude::*;

use crate::faults::A0;

const POLICY: &str = "m3dbnode-metrics";

fn pods(label: &str) -> Value {
    json!({"podSelector": {"matchLabels": {"role": label}}})
}

/// The scenario itself, and the API server's proxy, come from the lab's hub.
fn closed(more_clients: Value) -> Value {
    let hub = json!({"ipBlock": {"cidr": "10.88.0.1/32"}});
    json!({"networkPolicy": {"clients": [hub, more_clients], "monitoring": [pods("monitor")]}})
}

async fn open_ports(lab: &Lab, from: &str, to: &str) -> Result<String> {
    let script = format!(
        "for port in 7201 9000 9002 9004; do (nc -w 2 {to} $port -e true && echo $port) & done 2>/dev/null | sort | xargs"
    );
    Ok(lab.kubectl(&["exec", from, "--", "sh", "-c", &script]).await?.trim().to_owned())
}

#[test]
#[ignore = "needs the lab"]
fn it_follows_the_spec_and_the_cluster_works_under_it() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics").spec(closed(pods("writer")));
        // M3 would exit on the first of these, if it took it for a variable.
        let fields = json!({"a": "pa$word", "b": "pa$$word", "c": "${NAMESPACE}"});
        let cluster =
            lab.create(&manifest.spec(json!({"configOverrides": {"db": {"logging": {"fields": fields}}}}))).await?;
        if e2e::on_real_m3() {
            let log = lab.kubectl(&["logs", A0]).await?;
            assert!(
                [r#""pa$word""#, r#""pa$$word""#, &format!(r#""c":"{}""#, lab.namespace())]
                    .iter()
                    .all(|it| log.contains(it))
            );
        }
        let series = e2e::Series::fresh();
        eventually("a write", async || cluster.database()?.write(series).await).await?;
        eventually("the series", async || cluster.database()?.finds(series).await?.then_some(()).context("not yet"))
            .await?;
        let ports = |policy: &Value| -> Vec<Vec<Value>> {
            items(&policy["spec"]["ingress"])
                .iter()
                .map(|rule| items(&rule["ports"]).iter().map(|it| it["port"].clone()).collect())
                .collect()
        };
        let policy = lab.get(Kind::NetworkPolicy, POLICY).await?;
        assert_eq!(json!(ports(&policy)), json!([[], [9002, 7201, 7203], [7201], [9004, 7203]]));
        assert_eq!(
            policy["spec"]["ingress"][1]["from"][0]["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
            "m3db-system"
        );

        if std::env::var_os("LAB_KUBE_ROUTER").is_some() {
            let node = cluster.pod(A0).await?;
            let operators_label = key("component=operator");
            for (name, label, expected) in [
                ("writer", "role=writer", "7201"),
                ("monitor", "role=monitor", "9004"),
                ("stranger", &operators_label, ""),
            ] {
                let anywhere =
                    [&format!("--image={IMAGE}"), &format!("--labels={label}"), "--command", "--", "sleep", "3600"];
                lab.kubectl(&[&["run", name], &anywhere[..]].concat()).await?;
                eventually(&format!("{name} to reach {expected:?} alone"), async || {
                    let open = open_ports(lab, name, node.ip()).await?;
                    ensure!(open == expected, "it reaches {open:?}");
                    Ok(())
                })
                .await?;
            }
            assert_eq!(open_ports(lab, "metrics-rep1-0", node.ip()).await?, "7201 9000 9002 9004");
        }

        let open_to_all = r#"--patch={"spec": {"ingress": [{}]}}"#;
        lab.kubectl(&["patch", "networkpolicy", POLICY, "--type=merge", open_to_all]).await?;
        lab.wait_object(Kind::NetworkPolicy, POLICY, "to be put back", |it| it["spec"] == policy["spec"]).await?;
        cluster
            .patch(json!({"networkPolicy": {"clients": [{"podSelector": {"matchLabels": {}}}], "monitoring": []}}))
            .await?;
        lab.wait_object(Kind::NetworkPolicy, POLICY, "to lose a rule", |it| ports(it).len() == 3).await?;
        cluster.wait_ready().await?;
        cluster.patch(json!({"networkPolicy": null})).await?;
        lab.wait_for_none(Kind::NetworkPolicy, "").await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_namespace_that_a_client_deletes_is_a_warning() {
    scenario(async |lab| {
        let both = ["default", "other"].map(|name| e2e::Blocks::staying_open().namespace(name));
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1]).spec(json!({"namespaces": both}))).await?;
        lab.kubectl(&["apply", "--dry-run=server", "-f", "docs/examples/ingress.yaml"]).await?;
        let path = format!(
            "/api/v1/namespaces/{}/pods/{A0}:7201/proxy/api/v1/services/m3db/namespace/default",
            lab.namespace()
        );
        let request = http::Request::delete(path).header("Cluster-Environment-Name", cluster.environment());
        lab.client().request_text(request.body(Vec::new())?).await?;
        eventually("the warning", async || {
            let events = json!(cluster.events().await?);
            ensure!(find(&events, "reason", "NamespaceVanished")["type"] == "Warning", "{events}");
            Ok(())
        })
        .await?;
        assert_eq!(find(&cluster.wait_ready().await?["namespaces"], "name", "default")["ready"], true);
        Ok(())
    });
}

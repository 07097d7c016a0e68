//! Dedicated coordinators with a real Prometheus, overrides under the `restricted` level, topics and runtime options.

use e2e::on_real_m3;
use e2e::prelude::*;

use crate::plugin::expect;

const SERVICE: &str = "m3coordinator-metrics";

/// One Prometheus writes what it scrapes to M3. Another scrapes nothing, so whatever it finds comes from M3.
async fn write_and_read_through_prometheus(lab: &Lab) -> Result<()> {
    let url = |route: &str| json!({"url": format!("http://{SERVICE}:7201/api/v1/prom/remote/{route}")});
    let (mut write, mut read) = (url("write"), url("read"));
    write["write_relabel_configs"] = json!([{"source_labels": ["__name__"], "regex": "up", "action": "keep"}]);
    write["queue_config"] = json!({"batch_send_deadline": "1s"});
    read["read_recent"] = true.into();
    let scrape =
        json!([{"job_name": "writer", "scrape_interval": "1s", "static_configs": [{"targets": ["localhost:9090"]}]}]);
    let container = |name: &str, port: u16, config: Value| {
        let flags = format!("--config.file={name}.yml --storage.tsdb.path={name} --web.listen-address=:{port}");
        json!({
            "name": name,
            "image": "prometheus:lab",
            "command": ["sh", "-c", format!("cd /work && echo '{config}' >{name}.yml && exec prometheus {flags}")],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "work", "mountPath": "/work"}],
        })
    };
    let spec = json!({
        "containers": [
            container("writer", 9090, json!({"scrape_configs": scrape, "remote_write": [write]})),
            container("reader", 9091, json!({"remote_read": [read]})),
        ],
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": [{"name": "work", "emptyDir": {}}],
        "terminationGracePeriodSeconds": 0,
    });
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "prometheus"}, "spec": spec}))
        .await?;
    eventually("a sample to go to M3 and come back", async || {
        let query = "http://127.0.0.1:9091/api/v1/query?query=up";
        let reply = lab.kubectl(&["exec", "prometheus", "-c", "reader", "--", "wget", "-qO-", query]).await?;
        ensure!(reply.contains(r#""job":"writer""#), "{reply}");
        Ok(())
    })
    .await
}

async fn selected_component(lab: &Lab) -> Result<Value> {
    Ok(lab.get(Kind::Service, SERVICE).await?["spec"]["selector"][key("component")].take())
}

#[test]
#[ignore = "needs the lab"]
fn coordinators_come_and_go_under_the_restricted_level_and_no_write_fails() {
    scenario(async |lab| {
        lab.kubectl(&["label", "namespace", lab.namespace(), "pod-security.kubernetes.io/enforce=restricted"]).await?;
        let example = Manifest::from_file("docs/examples/restricted.yaml")?;
        let small = Manifest::new("metrics").json()["spec"].clone();
        let manifest = example.spec(json!({"numberOfShards": 12, "namespaces": small["namespaces"]}));
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;
        let inside = lab
            .kubectl(&["exec", "metrics-rep0-0", "--", "sh", "-c", "id -u; touch /tmp/x; cat /etc/m3db/m3.yml"])
            .await?;
        assert!(inside.starts_with("65534\n") && inside.contains(r#""level": "warn""#), "{inside}");

        let coordinator =
            |image: &str| json!({"coordinator": {"image": image, "configOverrides": {"logging": {"level": "warn"}}}});
        cluster.patch(coordinator("quay.io/m3db/m3dbnode:no-such-tag")).await?;
        cluster.wait_blocker_naming("PodNotBroken", &[SERVICE, "cannot pull"]).await?;
        assert_eq!(selected_component(lab).await?, "m3dbnode");
        let with = manifest.spec(coordinator(IMAGE));
        expect(lab, "deploy -f - --timeout 5m", &with.json().to_string(), 0, &["ready"]).await?;
        assert_eq!(selected_component(lab).await?, "coordinator");
        assert_eq!(lab.get(Kind::Budget, SERVICE).await?["spec"]["maxUnavailable"], 1);
        write_and_read_through_prometheus(lab).await?;
        assert!(monitor.audit().await?.is_quiet());

        let nodes = cluster.each_pod(Pod::uid).await?;
        let broken = with.clone().spec(coordinator("quay.io/m3db/m3dbnode:no-such-tag")).json().to_string();
        expect(lab, "deploy -f - --timeout 5m", &broken, 1, &[SERVICE, "cannot pull"]).await?;
        expect(lab, "history metrics", "", 0, &["Coordinators", "no-such-tag"]).await?;
        expect(lab, "undo metrics", "", 0, &["spec.coordinator.image"]).await?;
        assert_eq!(cluster.wait_ready().await?["coordinators"]["updated"], 2);
        assert_eq!(cluster.each_pod(Pod::uid).await?, nodes);

        cluster.patch(coordinator(NEXT_IMAGE)).await?;
        cluster.wait_ready().await?;
        cluster.patch(json!({"coordinator": null})).await?;
        cluster.wait_ready().await?;
        lab.wait_for_none(Kind::Pod, &format!("{}=coordinator", key("component"))).await?;
        assert_eq!(lab.names(Kind::Budget, "").await?, ["m3dbnode-metrics", "m3etcd-metrics"]);
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn topics_and_runtime_options_follow_the_spec_and_keep_what_it_does_not_name() {
    scenario(async |lab| {
        let topics = |shards: u32, consumer: Value| json!({"topics": [{"name": "ingest", "numberOfShards": shards, "consumerServices": [consumer]}]});
        let options = json!({"runtimeOptions": {"writeConsistencyLevel": "one", "encodersPerBlockLimit": 7}});
        let aggregator = json!({"name": "m3aggregator", "consumptionType": "Replicated", "messageTTL": "5m"});
        let manifest = Manifest::new("metrics").sizes(&[1]).spec(topics(8, aggregator)).spec(options);
        let cluster = lab.create(&manifest).await?;
        expect(lab, "plan -f -", &manifest.json().to_string(), 0, &["Nothing would change"]).await?;
        let call = async |route: &str, more: &str| -> Result<Value> {
            let headers =
                format!("--header 'Topic-Name: ingest' --header 'Cluster-Environment-Name: {}'", cluster.environment());
            let script = format!("wget -qO- {headers} {more} http://127.0.0.1:7201/api/v1/{route}");
            Ok(serde_json::from_str(&lab.kubectl(&["exec", "metrics-rep0-0", "--", "sh", "-c", &script]).await?)?)
        };

        let limits =
            json!({"writeConsistencyLevel": null, "queryLimits": {"seriesBlocks": {"limit": 9000, "lookback": "15s"}}});
        let next = manifest.spec(topics(8, json!({"name": "m3coordinator"}))).spec(json!({"runtimeOptions": limits}));
        expect(lab, "plan -f -", &next.json().to_string(), 0, &["consumer services of topic ingest", "queryLimits"])
            .await?;
        lab.create(&next).await?;
        let topic = call("topic", "").await?["topic"].take();
        let consumer = |name, kind, ttl| json!({"serviceId": {"name": name, "environment": cluster.environment(), "zone": "embedded"}, "consumptionType": kind, "messageTtlNanos": ttl});
        let both =
            json!([consumer("m3aggregator", "REPLICATED", "300000000000"), consumer("m3coordinator", "SHARED", "0")]);
        assert_eq!((&topic["numberOfShards"], &topic["consumerServices"]), (&json!(8), &both));

        let (etcd, setting) = (cluster.etcd().await?, |name: &str| format!("_kv/{}/{name}", cluster.environment()));
        etcd.put(&setting("m3db.node.encoders-per-block-limit"), b"\x08\x01").await?;
        for (name, value) in [
            ("m3db.client.write-consistency-level", &b"\n\x03one"[..]),
            ("m3db.node.encoders-per-block-limit", b"\x08\x07"),
        ] {
            eventually(name, async || {
                let stored = etcd.client().get(setting(name), None).await?;
                ensure!(stored.kvs().first().is_some_and(|it| it.value() == value), "{:?}", stored.kvs());
                Ok(())
            })
            .await?;
        }
        if on_real_m3() {
            let read =
                call("kvstore", r#"--post-data '{"key": "m3db.query.limits", "value": {}, "commit": false}'"#).await?;
            assert_eq!(
                read["old"]["maxRecentlyQueriedSeriesBlocks"],
                json!({"limit": "9000", "lookbackSeconds": "15"}),
                "{read}"
            );
        }

        cluster.patch(topics(9, json!({"name": "m3coordinator"}))).await?;
        cluster.wait_blocker_naming("TopicValid", &["spec.topics[0].numberOfShards is 9"]).await?;
        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        Ok(())
    });
}

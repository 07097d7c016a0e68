//! Overrides of the config and the pod, runtime options, and the stored form of the copy of the topology.

use m3db_operator::api::M3DBCluster;
use m3db_operator::m3::placement::Placement;
use m3db_operator::m3::runtime::Setting;
use m3db_operator::m3::topic::Topic;
use m3db_operator::render::config_map::ConfigData;
use m3db_operator::render::copy::TopologyCopy;
use m3db_operator::render::stateful_set::stateful_set;
use m3db_operator::render::{Desired, desired};
use serde_json::{Value, json};

use crate::rollouts::cluster;

fn rendered(cluster: &M3DBCluster) -> (Desired, Value) {
    let desired = desired(cluster, None).unwrap();
    let set = stateful_set(cluster, &desired, &desired.groups[0], "db-rep0", 1).manifest;
    (desired, set["spec"]["template"].clone())
}

fn database(fields: Value) -> Value {
    let mut container = json!({"name": "m3dbnode"});
    json_patch::merge(&mut container, &fields);
    json!({"podTemplate": {"spec": {"containers": [container]}}})
}

#[test]
fn overrides_merge_over_the_config_and_text_stays_text() {
    let overrides = json!({"db": {"client": {"readConsistencyLevel": "one"}, "logging": {"file": "a\ndb: 1 # b"}}});
    let (desired, _) = rendered(&cluster(json!({"configOverrides": overrides})));
    let config: Value = serde_saphyr::from_str(desired.config.content.data.get("m3.yml").unwrap()).unwrap();
    assert_eq!(config["db"]["logging"], overrides["db"]["logging"]);
    assert_eq!(
        (&config["db"]["client"]["readConsistencyLevel"], &config["db"]["hostID"]["resolver"]),
        (&json!("one"), &json!("file"))
    );
    assert_ne!(desired.revision, rendered(&cluster(json!({}))).0.revision);
}

#[test]
fn the_pod_template_merges_by_name_and_a_probe_keeps_one_handler() {
    let mount = json!({"name": "extra", "mountPath": "/extra"});
    let (_, template) =
        rendered(&cluster(database(json!({"volumeMounts": [mount], "readinessProbe": {"tcpSocket": {"port": 9000}}}))));
    let [container] = &template["spec"]["containers"].as_array().unwrap()[..] else { panic!("{template}") };
    assert_eq!((&container["name"], &container["volumeMounts"][4]), (&json!("db-rep0"), &mount));
    let probe = &container["readinessProbe"];
    assert!(probe["httpGet"].is_null() && probe["tcpSocket"].is_object() && probe["failureThreshold"] == 30, "{probe}");
}

#[test]
fn a_group_has_its_own_resources_and_tolerations() {
    let group =
        json!({"name": "a", "numInstances": 1, "containerResources": {"limits": {"cpu": "2"}}, "tolerations": []});
    let shared = json!({"containerResources": {"limits": {"cpu": "1"}}, "tolerations": [{"operator": "Exists"}]});
    let mut spec = json!({"isolationGroups": [group]});
    json_patch::merge(&mut spec, &shared);
    let (desired, template) = rendered(&cluster(spec));
    assert_eq!(template["spec"]["containers"][0]["resources"]["limits"]["cpu"], "2");
    assert!(template["spec"]["tolerations"].is_null());
    assert_ne!(desired.revision, rendered(&cluster(shared)).0.revision);
}

#[test]
fn what_would_break_a_guarantee_or_means_nothing_is_refused_by_its_field() {
    let config = |db: Value| json!({"configOverrides": {"db": db}});
    let pod = |spec: Value| json!({"podTemplate": {"spec": spec}});
    let service = |service: Value| config(json!({"discovery": {"config": {"service": service}}}));
    for (spec, field) in [
        (service(json!({"env": "${OTHER}"})), "configOverrides.db.discovery.config.service.env"),
        (config(json!({"hostID": {"resolver": "hostname"}})), "configOverrides.db.hostID"),
        (config(json!({"filesystem": {"filePathPrefix": "/tmp"}})), "configOverrides.db.filesystem.filePathPrefix"),
        (config(json!("text")), "configOverrides.db.hostID"),
        (json!({"configMapName": "own", "configOverrides": {"db": {}}}), "configOverrides"),
        (
            json!({"coordinator": {"image": "c", "configOverrides": {"clusters": []}}}),
            "coordinator.configOverrides.clusters.0.client.config.service.env",
        ),
        (pod(json!({"nodeSelecter": {"a": "b"}})), "podTemplate.spec.nodeSelecter"),
        (pod(json!({"containers": "many"})), "podTemplate.spec.containers"),
        (pod(json!({"containers": [{"name": "m3db"}]})), "podTemplate.spec.containers[m3db]"),
        (
            pod(json!({"volumes": [{"name": "m3db-data", "hostPath": {"path": "/"}}]})),
            "podTemplate.spec.volumes[m3db-data]",
        ),
        (
            pod(json!({"initContainers": [{"name": "volume-check", "command": ["true"]}]})),
            "podTemplate.spec.initContainers[volume-check].command",
        ),
        (
            database(json!({"volumeMounts": [{"name": "x", "mountPath": "/var/lib/m3db/"}]})),
            "podTemplate.spec.containers[m3dbnode].volumeMounts",
        ),
        (
            json!({"podTemplate": {"metadata": {"labels": {"operator.m3db.io/cluster": "x"}}}}),
            "podTemplate.metadata.labels",
        ),
        (json!({"etcd": {"tlsSecretName": "client"}}), "etcdEndpoints[0]"),
        (json!({"topics": [{"name": "a/b", "numberOfShards": 1}]}), "topics[0].name"),
        (json!({"runtimeOptions": {"bootstrapConsistencyLevel": "none"}}), "runtimeOptions.bootstrapConsistencyLevel"),
    ] {
        let found = desired(&cluster(spec.clone()), None).map_or_else(|all| all, |it| it.mistakes().cloned().collect());
        assert_eq!(found.iter().map(|it| it.field.clone()).collect::<Vec<_>>(), [format!("spec.{field}")], "{spec}");
    }
}

#[test]
fn a_query_limit_that_the_spec_does_not_name_is_kept() {
    let (blocks, bytes) = (Setting::QueryLimits(vec![(1, 100, 15)]), Setting::QueryLimits(vec![(2, 7, 5)]));
    let both = blocks.over(&bytes.over(&[]));
    assert_eq!(both, [0x0a, 4, 8, 100, 16, 15, 0x12, 4, 8, 7, 16, 5]);
    assert_eq!(blocks.over(&both), both);
}

#[test]
fn a_topic_reads_and_writes_as_m3_stored_it() {
    use base64::prelude::*;
    let recorded = crate::repository_file("e2e/recordings/topics.jsonl");
    let line: Value = serde_json::from_str(recorded.lines().nth(8).unwrap()).unwrap();
    let bytes = BASE64_STANDARD.decode(line["value_base64"].as_str().unwrap()).unwrap();
    let topic = Topic::from_bytes(&bytes).unwrap();
    assert_eq!((topic.shards, &topic.consumers[0].to_json()["consumptionType"]), (8, &json!("REPLICATED")));
    assert_eq!(topic.to_bytes(), bytes);
}

#[test]
fn format_1_of_the_copy_stays_readable_and_a_later_one_is_named() {
    let stored = |format: &str| {
        let data = [("format", format), ("placement", "EAEYBCAB"), ("namespaces", "")];
        ConfigData { data: data.into(), ..Default::default() }
    };
    let backup = TopologyCopy::from_stored(&stored("1")).unwrap();
    assert_eq!(
        *backup.placement,
        Placement { replica_factor: 1, num_shards: 4, is_sharded: true, ..Default::default() }
    );
    assert_eq!(backup.stored(), stored("1"));
    assert!(TopologyCopy::from_stored(&stored("3")).unwrap_err().contains("has format 3"));
}

#[test]
fn a_mount_over_or_under_ours_is_refused() {
    let with =
        |path: &str| desired(&cluster(database(json!({"volumeMounts": [{"name": "x", "mountPath": path}]}))), None);
    for path in
        ["/var/lib/m3db", "/var/lib", "/var/lib/m3db/data", "/tmp/../var/lib/m3db", "/etc/m3db/pod-identity/identity"]
    {
        let refusal = with(path).map(drop).unwrap_err()[0].to_string();
        assert!(refusal.contains("volumeMounts") && refusal.contains(path), "{refusal}");
    }
    assert!(
        with("/var/lib/m3db-extra").is_ok() && with("/etc/m3db/certs").is_ok() && with("/etc/m3db/m3.yml").is_err()
    );
}

#[test]
fn a_pod_prefers_a_zone_and_then_a_machine_without_another_group() {
    let (_, template) = rendered(&cluster(json!({})));
    let preferred = &template["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"];
    let [zone, machine] = &preferred.as_array().unwrap()[..] else { panic!("{preferred}") };
    assert_eq!(zone["podAffinityTerm"]["topologyKey"], "topology.kubernetes.io/zone");
    assert_eq!(machine["podAffinityTerm"]["topologyKey"], "kubernetes.io/hostname");
    assert!(zone["weight"].as_u64() > machine["weight"].as_u64());
    assert_eq!(zone["podAffinityTerm"]["labelSelector"]["matchExpressions"][0]["operator"], "NotIn");
}

//! The operator's own check of a spec, and of a user's own config.

use m3db_operator::api::validate;
use m3db_operator::observe::parse;
use m3db_operator::render::config_map::ConfigData;
use m3db_operator::render::desired;
use serde_json::{Value, json};

use crate::cluster;

fn fields(patch: Value) -> Vec<String> {
    validate("metrics", &cluster(patch).spec).into_iter().map(|invalid| invalid.field).collect()
}

#[test]
fn each_refusal_names_its_field() {
    let group = |fields: Value| {
        let mut group = json!({"name": "a", "numInstances": 1});
        json_patch::merge(&mut group, &fields);
        json!({"isolationGroups": [group]})
    };
    let twice = json!({"name": "a", "numInstances": 1});
    assert_eq!(fields(json!({})), [""; 0]);
    for (patch, field) in [
        (json!({"image": ""}), "spec.image"),
        (json!({"numberOfShards": 0}), "spec.numberOfShards"),
        (json!({"replicationFactor": 3}), "spec.isolationGroups"),
        (json!({"replicationFactor": 2, "isolationGroups": [twice, twice]}), "spec.isolationGroups"),
        (group(json!({"numInstances": 0})), "spec.isolationGroups[0].numInstances"),
        (group(json!({"numInstances": 9})), "spec.isolationGroups[0].numInstances"),
        (group(json!({"name": "zone a"})), "spec.isolationGroups[0].name"),
        (group(json!({"usePodAntiAffinity": true})), "spec.isolationGroups[0].podAffinityTopologyKey"),
        (
            group(json!({"nodeAffinityTerms": [{"key": "zone", "values": ["<zone-a>"]}]})),
            "spec.isolationGroups[0].nodeAffinityTerms[0].values",
        ),
        (json!({"etcdEndpoints": [], "etcd": {"tlsSecretName": "mine"}}), "spec.etcdEndpoints"),
        (json!({"etcdEndpoints": ["http://etcd:2379\"\nx: y"]}), "spec.etcdEndpoints[0]"),
        (json!({"zone": "${HOME}"}), "spec.zone"),
        (json!({"nodeEndpointFormat": "m3:9000"}), "spec.nodeEndpointFormat"),
        (json!({"externalCoordinator": {"serviceEndpoint": "m3/../x?y"}}), "spec.externalCoordinator.serviceEndpoint"),
        (json!({"namespaces": [{"name": "x"}, {"name": "x"}]}), "spec.namespaces"),
        (json!({"deleteNamespaces": ["default"]}), "spec.deleteNamespaces"),
        (
            json!({"dataDirVolumeClaimTemplate": {"spec": {}}}),
            "spec.dataDirVolumeClaimTemplate.spec.resources.requests.storage",
        ),
        (
            json!({"containerResources": {"requests": {"cpu": 2}, "limits": {"cpu": "500m"}}}),
            "spec.containerResources.requests.cpu",
        ),
        (json!({"podIdentityConfig": {"sources": ["PodName"]}}), "spec.podIdentityConfig.sources"),
        (json!({"labels": {"operator.m3db.io/cluster": "other"}}), "spec.labels"),
        (json!({"sidecarVolumes": [{"name": "cache"}]}), "spec.initVolumes or spec.sidecarVolumes"),
    ] {
        assert_eq!(fields(patch.clone()), [field], "{patch}");
    }
    for name in ["with.dot", &"x".repeat(48)] {
        assert_eq!(validate(name, &cluster(json!({})).spec)[0].field, "metadata.name");
    }
}

#[test]
fn an_unreadable_field_is_named_and_the_rest_is_kept() {
    let spec = json!({"keepEtcdDataOnDelete": true, "dnsPolicy": null, "isolationGroups": [{"name": "a", "numInstances": "three"}]});
    let view = parse::cluster(&serde_json::from_value(json!({"metadata": {"name": "old"}, "spec": spec})).unwrap());
    assert_eq!(
        view.unreadable.iter().map(|it| it.field.as_str()).collect::<Vec<_>>(),
        ["spec.isolationGroups[0].numInstances"]
    );
    assert!(view.cluster.spec.keep_etcd_data_on_delete);
}

/// The etcd endpoints that a user's config leads to, or why it is refused.
fn own_config(edit: (&str, &str)) -> Result<Vec<String>, String> {
    let generated = desired(&cluster(json!({})), None).unwrap().config.content.data.get("m3.yml").unwrap().to_owned();
    assert!(generated.contains(edit.0));
    let content = ConfigData { data: [("m3.yml", &*generated.replace(edit.0, edit.1))].into(), ..Default::default() };
    let spec = json!({"configMapName": "own", "etcdEndpoints": ["http://spec:1"], "envVars": [{"name": "ETCD", "value": "own:2"}]});
    desired(&cluster(spec), Some(&content))
        .map(|it| it.config.etcd_endpoints)
        .map_err(|problems| problems[0].to_string())
}

#[test]
fn a_users_config_must_fit_the_cluster() {
    for env in ["${M3CLUSTER_ENVIRONMENT}", "${NAMESPACE}/metrics", "${UNSET:m3/metrics}", "${FROM_THE_IMAGE}"] {
        assert_eq!(own_config(("m3/metrics", env)).unwrap(), ["http://etcd-0.etcd:2379"], "{env}");
    }
    assert_eq!(own_config(("http://etcd-0.etcd:2379", "${ETCD}")).unwrap(), ["own:2"]);
    assert_eq!(own_config(("http://etcd-0.etcd:2379", "${SECRET}")).unwrap(), ["http://spec:1"]);
    for (edit, named) in [
        (("m3/metrics", "default_env"), "db.discovery.config.service.env"),
        (("resolver: file", "resolver: hostname"), "db.hostID.resolver"),
        (("pod-identity/identity", "id"), "db.hostID.file.path"),
        (("zone: \"embedded\"", "zone: other"), "db.discovery.config.service.zone"),
        (("coordinator:", "other:"), "no coordinator"),
        (("db:\n", "db: [\n"), "not valid YAML"),
    ] {
        let refusal = own_config(edit).unwrap_err();
        assert!(refusal.starts_with("spec.configMapName") && refusal.contains(named), "{refusal}");
    }
    let missing = desired(&cluster(json!({"configMapName": "own"})), None).unwrap_err();
    assert!(missing[0].problem.contains("does not exist"));
}

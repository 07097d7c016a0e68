//! The rules of `spec.rollout`, the judgement of a reply, and stored revisions.

use std::sync::Arc;

use m3db_operator::api::MeasurementResult::{Error, Failed, Inconclusive, Passed};
use m3db_operator::api::{Analysis, M3DBCluster, Phase, RolloutStatus, Spec, analysis, validate};
use m3db_operator::plan::{Action, Object, Snapshot, plan};
use m3db_operator::render::config_map::ConfigData;
use m3db_operator::render::revision::Revision;
use m3db_operator::render::{desired, job};
use serde_json::{Value, json};

use crate::settled::{edited, running};

pub fn cluster(more: Value) -> M3DBCluster {
    let mut spec = json!({
        "image": "m3dbnode:1",
        "replicationFactor": 1,
        "numberOfShards": 4,
        "isolationGroups": [{"name": "a", "numInstances": 1}],
        "etcdEndpoints": ["http://etcd:2379"],
    });
    json_patch::merge(&mut spec, &more);
    M3DBCluster::new("db", serde_json::from_value::<Spec>(spec).unwrap())
}

fn analysis(fields: Value) -> Analysis {
    serde_json::from_value(fields).unwrap()
}

#[test]
fn a_mistake_is_refused_by_its_field() {
    let step = |analysis: Value| json!({"steps": [{"pods": 1}, {"analysis": analysis}]});
    let web = |mut fields: Value| {
        fields["url"] = "http://checks/".into();
        step(json!({"web": fields}))
    };
    for (rollout, field) in [
        (json!({"maxUnavailable": 0}), "maxUnavailable"),
        (json!({"maxUnavailable": "150%"}), "maxUnavailable"),
        (json!({"progressDeadline": "0"}), "progressDeadline"),
        (json!({"restartAt": "tomorrow"}), "restartAt"),
        (json!({"historyLimit": 1}), "historyLimit"),
        (json!({"steps": [{}]}), "steps[0]"),
        (json!({"steps": [{"pods": 1, "pause": {}}]}), "steps[0]"),
        (json!({"steps": [{"groups": -1}]}), "steps[0].groups"),
        (json!({"steps": [{"pause": {"duration": "5"}}]}), "steps[0].pause.duration"),
        (step(json!({"prometheus": {"query": "up"}})), "steps[1].analysis"),
        (step(json!({"prometheus": {"query": "up"}, "min": 2, "max": 1})), "steps[1].analysis.min"),
        (step(json!({"web": {"url": "http://me:hush@checks/"}})), "steps[1].analysis.web.url"),
        (step(json!({"web": {"url": "file:///etc/passwd"}})), "steps[1].analysis.web.url"),
        (step(json!({"job": {"spec": {}}})), "steps[1].analysis.job.spec.template.spec.containers"),
        (web(json!({"equals": "ok"})), "steps[1].analysis.web.jsonPath"),
        (web(json!({"jsonPath": "$[", "equals": "ok"})), "steps[1].analysis.web.jsonPath"),
        (web(json!({"jsonPath": "$..*..*", "equals": "ok"})), "steps[1].analysis.web.jsonPath"),
        (web(json!({"jsonPath": "$[*,*][*,*][*,*]", "equals": "ok"})), "steps[1].analysis.web.jsonPath"),
        (web(json!({"jsonPath": "$[?$[*]]", "equals": "ok"})), "steps[1].analysis.web.jsonPath"),
        (web(json!({"headers": [{"name": "A", "value": "1\r\nB: 2"}]})), "steps[1].analysis.web.headers[0].value"),
    ] {
        let found = validate("db", &cluster(json!({"rollout": rollout})).spec);
        let fields: Vec<_> = found.iter().map(|invalid| invalid.field.as_str()).collect();
        assert_eq!(fields, [format!("spec.rollout.{field}")], "{rollout}");
    }
}

#[test]
fn a_percentage_rounds_down_to_at_least_one_pod() {
    let cluster = cluster(json!({"rollout": {"maxUnavailable": "25%"}}));
    assert_eq!([1, 7, 8].map(|pods| cluster.spec.rollout().max_unavailable(pods)), [1, 1, 2]);
}

#[test]
fn a_query_passes_only_if_it_has_samples_and_all_are_within_bounds() {
    let bounds = analysis(json!({"min": 0, "max": 1}));
    let reply =
        |kind: &str, result: Value| json!({"status": "success", "data": {"resultType": kind, "result": result}});
    let vector = |values: &[&str]| reply("vector", values.iter().map(|it| json!({"value": [1, it]})).collect());
    let warned = |warning: &str| {
        let mut reply = vector(&["0"]);
        reply["warnings"] = json!([warning]);
        reply
    };
    for (body, expected) in [
        (vector(&["0", "1"]), Passed),
        (reply("scalar", json!([1, "0.5"])), Passed),
        (vector(&["0", "1.01"]), Failed),
        (vector(&["-1"]), Failed),
        (reply("matrix", json!([{"values": [[1, "0"], [2, "3"]]}])), Failed),
        (vector(&[]), Inconclusive),
        (vector(&["0", "NaN"]), Inconclusive),
        (reply("vector", json!([{"histogram": [1, {}]}])), Inconclusive),
        (reply("string", json!([1, "0"])), Inconclusive),
        (vector(&["NaN", "2"]), Failed),
        (warned("a store did not answer"), Inconclusive),
        (warned("PromQL info: metric might not be a counter"), Passed),
        (json!("<html>"), Error),
    ] {
        assert_eq!(analysis::prometheus(&bounds, 200, &body.to_string()).result, expected, "{body}");
    }
    assert_eq!(analysis::prometheus(&bounds, 503, &vector(&["0"]).to_string()).result, Error);
    assert_eq!(
        analysis::prometheus(&analysis(json!({"min": 0})), 200, &vector(&["+Inf"]).to_string()).result,
        Inconclusive
    );
}

#[test]
fn a_web_reply_is_judged_by_its_status_and_then_by_its_values() {
    let body = r#"{"ok": true, "errors": [0, 3], "token": {"secret": "hush"}}"#;
    for (fields, status, expected) in [
        (json!({"web": {}}), 204, Passed),
        (json!({"web": {}}), 302, Failed),
        (json!({"web": {}}), 503, Error),
        (json!({"web": {"status": 404}}), 404, Passed),
        (json!({"web": {"status": 404}}), 200, Failed),
        (json!({"web": {"jsonPath": "$.ok", "equals": "true"}}), 200, Passed),
        (json!({"web": {"jsonPath": "$.ok", "equals": "true"}}), 500, Failed),
        (json!({"web": {"jsonPath": "$.ok", "equals": "false"}}), 200, Failed),
        (json!({"web": {"jsonPath": "$.errors[0]"}, "max": 0}), 200, Passed),
        (json!({"web": {"jsonPath": "$.errors[*]"}, "max": 0}), 200, Failed),
        (json!({"web": {"jsonPath": "$..errors[?(@ < 1)]"}, "max": 0}), 200, Passed),
        (json!({"web": {"jsonPath": "$.absent"}, "max": 0}), 200, Inconclusive),
        (json!({"web": {"jsonPath": "$.token", "equals": "x"}}), 200, Inconclusive),
    ] {
        let analysis = analysis(fields.clone());
        let judgement = analysis::web(&analysis, analysis.web.as_ref().unwrap(), status, body);
        assert_eq!(judgement.result, expected, "{fields}");
        assert!(!format!("{judgement:?}").contains("hush"));
    }
}

#[test]
fn a_job_has_a_name_that_fits_and_pods_that_are_not_taken_for_nodes() {
    let mut cluster = cluster(json!({}));
    cluster.metadata.name = Some("x".repeat(m3db_operator::api::limits::CLUSTER_NAME));
    let template = serde_json::from_value(json!({"spec": {"backoffLimit": 2}})).unwrap();
    let job = job::job(&cluster, "0123456789", &template, 60);
    assert!(job["metadata"]["name"].as_str().unwrap().len() <= 63);
    assert_eq!(
        (&job["spec"]["backoffLimit"], &job["spec"]["template"]["metadata"]),
        (&json!(2), &json!({"labels": {"operator.m3db.io/analysis-of": cluster.name()}}))
    );
}

#[test]
fn a_stored_revision_brings_back_its_pods_and_nothing_else() {
    let container = json!([{"name": "helper", "image": "helper"}]);
    let group = |size, zone| json!([{"name": "a", "numInstances": size, "nodeAffinityTerms": [{"key": "zone", "values": [zone]}]}]);
    let plain = cluster(json!({"isolationGroups": group(1, "x"), "securityContext": {}}));
    let rich = cluster(json!({
        "isolationGroups": group(2, "y"),
        "image": "m3dbnode:2",
        "imagePullPolicy": "Always",
        "imagePullSecrets": [{"name": "registry"}],
        "etcdEndpoints": ["http://other:2379"],
        "enableCarbonIngester": true,
        "containerResources": {"limits": {"cpu": "1"}},
        "podSecurityContext": {},
        "envVars": [{"name": "A", "value": "b"}],
        "labels": {"team": "x"},
        "annotations": {"owner": "x"},
        "podMetadata": {"labels": {"tier": "db"}},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "high",
        "hostNetwork": true,
        "dnsPolicy": "Default",
        "serviceAccountName": "m3",
        "sidecarContainers": container,
        "initVolumes": [{"name": "scratch"}],
    }));
    for (then, now) in [(&plain, &rich), (&rich, &plain)] {
        let earlier = desired(then, None).unwrap();
        let spec = Revision::from_stored(&earlier.stored_revision).unwrap().restore(&now.spec);
        assert_eq!(spec.isolation_groups[0].num_instances, now.spec.isolation_groups[0].num_instances);
        assert_eq!(desired(&M3DBCluster { spec, ..now.clone() }, None).unwrap().revision, earlier.revision);
    }
}

#[test]
fn the_stored_form_of_a_revision_stays_readable() {
    let data = [
        ("spec.json", r#"{"configMapName":"own","image":"m3dbnode:1","isolationGroups":[{"name":"a"}]}"#),
        ("config.json", r#"{"data":{"m3.yml":"db: {}"}}"#),
    ];
    let stored = ConfigData { data: data.into(), ..Default::default() };
    let revision = Revision::from_stored(&stored).unwrap();
    assert_eq!(
        (revision.spec.image.as_str(), &revision.own_config.unwrap().data.get("m3.yml").unwrap().to_owned()),
        ("m3dbnode:1", &"db: {}".into())
    );
}

#[test]
fn a_revision_of_0_15_keeps_its_reading_of_dollars() {
    let fields = json!({"db": {"logging": {"fields": {"a": "pa$$word"}}}});
    let ours = running(json!({"configOverrides": fields}));
    let mut inherited = ours.clone();
    let revisions = inherited.objects.configs.iter_mut().filter_map(|it| Arc::make_mut(it).revision.as_mut());
    revisions.for_each(|stored| stored.data = stored.data.iter().filter(|(key, _)| *key == "spec.json").collect());
    let password_of_a_new_set = |mut cluster: Snapshot| {
        cluster.objects.configs.retain(|it| it.revision.is_some());
        (cluster.objects.sets, cluster.objects.pods) = Default::default();
        let config = plan(&cluster).actions.into_iter().find_map(|action| match action {
            Action::Create(Object::Config { content, .. }) => content.data.get("m3.yml").map(String::from),
            _ => None,
        });
        serde_json::from_str::<Value>(&config.unwrap()).unwrap()["db"]["logging"]["fields"]["a"].take()
    };
    assert_eq!(password_of_a_new_set(ours), "pa$$$$word");
    assert_eq!(password_of_a_new_set(inherited.clone()), "pa$$word");
    assert!(plan(&inherited).status.notices.iter().any(|notice| notice.contains("${NAME}")));

    let mut rolling_back = edited(&inherited, json!({"image": "m3dbnode:next"}));
    assert_eq!(password_of_a_new_set(rolling_back.clone()), "pa$$$$word");
    let revision = plan(&rolling_back).status.revision;
    let failed = RolloutStatus { revision, phase: Phase::RollingBack, ..Default::default() };
    Arc::make_mut(&mut rolling_back.cluster).status.as_mut().unwrap().rollout = Some(failed);
    assert_eq!(password_of_a_new_set(rolling_back), "pa$$word");
}

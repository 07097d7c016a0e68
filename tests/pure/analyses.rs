//! An analysis' variables, and one that is kept in a ConfigMap.

use m3db_operator::api::variables::Variables;
use m3db_operator::api::{Analysis, Gate, Rollout, shared_analysis, validate};
use m3db_operator::plan::{Snapshot, plan};
use serde_json::{Value, json};

use crate::settled::{blocker, edited, steps, with_status, with_volumes};

fn filled(analysis: Value, updated: &[&str]) -> Value {
    let updated_pods = updated.iter().map(ToString::to_string).collect();
    let variables =
        Variables { cluster: "a\"b&c".into(), namespace: "m3".into(), updated_pods, remaining_pods: Vec::new() };
    json!(variables.fill(&serde_json::from_value(analysis).unwrap()))
}

#[test]
fn each_value_is_escaped_for_where_it_goes() {
    let query = r#"up{c="{{.Cluster}}", pod=~"{{ .UpdatedPods }}"} - up{pod=~"{{ .RemainingPods }}"} # $1 {{ x }}"#;
    assert_eq!(
        filled(json!({"prometheus": {"query": query}}), &["db-0", "db.1"])["prometheus"]["query"],
        r#"up{c="a\"b&c", pod=~"db-0|db\\.1"} - up{pod=~"-"} # $1 {{ x }}"#
    );
    let web = json!({"url": "http://checks.{{ .Namespace }}/{{ .Cluster }}?pods={{ .UpdatedPods }}", "body": r#"{"of": "{{ .Cluster }}"}"#});
    let web = filled(json!({"web": web}), &["db-0", "db-1"])["web"].take();
    assert_eq!(web["url"], "http://checks.m3/a%22b%26c?pods=db-0%2Cdb-1");
    assert_eq!(serde_json::from_str::<Value>(web["body"].as_str().unwrap()).unwrap()["of"], "a\"b&c");
    let container = json!({"args": ["{{ .Cluster }}"], "env": [{"name": "OWN", "value": "$(M3DB_CLUSTER)"}]});
    let job = filled(json!({"job": {"spec": {"template": {"spec": {"containers": [container]}}}}}), &["db-0", "db-1"]);
    let container = job.pointer("/job/spec/template/spec/containers/0").unwrap();
    assert_eq!(
        [&container["args"][0], &container["env"][2]["value"], &container["env"][4]["name"]],
        ["{{ .Cluster }}", "db-0,db-1", "OWN"]
    );
}

#[test]
fn a_mistyped_variable_is_refused_by_its_field() {
    let analysis = json!({"prometheus": {"query": "up{pod=~'{{ .UpdatedPod }}'}"}, "max": 1});
    let found = validate("db", &crate::cluster(json!({"rollout": {"analysis": analysis}})).spec);
    assert!(
        found.len() == 1 && found[0].to_string().starts_with("spec.rollout.analysis uses .UpdatedPod;"),
        "{found:?}"
    );
}

#[test]
fn a_receivers_own_template_stays_in_a_body() {
    let analysis = json!({"web": {"url": "http://checks",  "body": r#"["{{ .Status }} of {{ .Namespace }}"]"#}});
    assert_eq!(validate("db", &crate::cluster(json!({"rollout": {"analysis": analysis}})).spec), []);
    assert_eq!(filled(analysis, &[])["web"]["body"], r#"["{{ .Status }} of m3"]"#);
}

fn stored(text: &str) -> shared_analysis::ConfigMaps {
    [("shared".into(), [("errors", text)].into())].into()
}

fn reference() -> Value {
    json!({"configMapKeyRef": {"name": "shared", "key": "errors"}, "max": 5})
}

fn resolved(text: &str) -> Result<Analysis, String> {
    let policy: Rollout = serde_json::from_value(json!({"steps": [{"analysis": reference()}]})).unwrap();
    let (policy, mistakes) = shared_analysis::resolve(&policy, &stored(text), Some("operator"));
    mistakes.first().map_or(Ok(policy.steps[0].analysis.clone().unwrap()), |it| Err(it.to_string()))
}

#[test]
fn a_shared_one_takes_overrides_and_is_held_to_the_same_rules() {
    let clean = resolved("prometheus: {query: up}\nmax: 1\ncount: 3\n").unwrap();
    assert_eq!((clean.max, clean.count, &clean.config_map_key_ref), (Some(5.0), Some(3), &None));
    assert_eq!(resolved("\u{feff}---\r\nprometheus:\r\n  query: up\r\ncount: 3").unwrap(), clean);
    let job = "job: {spec: {template: {spec: {serviceAccountName: operator-stats, containers: [{name: a}]}}}}";
    for (text, words) in [
        ("hush: [", "no YAML with the fields of an analysis, from line 1"),
        ("prometheus: {query: up, adress: hush}", "its prometheus.adress is no field"),
        ("prometheus: {query: up}\ncount: hush", "its count has the wrong type"),
        ("prometheus: {query: up}\ncount: 0", "analysis.count must be from 1"),
        ("configMapKeyRef: {name: shared, key: errors}", "refers to a ConfigMap in turn"),
        (&"#".repeat(70_000), "longer than"),
    ] {
        let refusal = resolved(text).unwrap_err();
        assert!(
            refusal.starts_with("spec.rollout.steps[0].analysis.configMapKeyRef") && refusal.contains(words),
            "{refusal}"
        );
        assert!(!refusal.contains("hush"), "{refusal}");
    }
    let policy =
        serde_json::from_value(json!({"analysis": {"configMapKeyRef": reference()["configMapKeyRef"]}})).unwrap();
    assert!(
        shared_analysis::resolve(&policy, &stored(job), Some("operator")).1[0]
            .problem
            .contains("operator's own account")
    );
}

#[test]
fn a_rollout_does_not_begin_without_its_shared_analysis_and_an_edit_there_does_not_restart_it() {
    let cluster = with_volumes(
        1,
        json!({"rollout": {"trigger": "Automatic", "steps": [{"pods": 1}, {"analysis": reference()}]}}),
    );
    assert!(plan(&cluster).status.notices[0].contains("the ConfigMap does not exist"));
    let due = with_status(edited(&cluster, json!({"image": "next"})));
    assert!(blocker(&due, Gate::AnalysisAllowed).is_some() && steps(&due).is_empty());
    let with = |text| Snapshot { analysis_configs: stored(text), ..due.clone() };
    assert_eq!(
        steps(&with("prometheus: {query: up}"))[1],
        "run the analysis errors of configmap/shared (rollout step 2)"
    );
    assert_eq!(
        plan(&with("prometheus: {query: up}")).status.rollout,
        plan(&with("prometheus: {query: down}")).status.rollout
    );
}

#[test]
fn the_last_pod_waits_for_an_analysis_that_compares_and_the_end_for_any_other() {
    for (query, restarts) in [("up{pod=~'{{ .RemainingPods }}'}", 5), ("up", 6)] {
        let analysis = json!({"prometheus": {"query": query}, "max": 1});
        let cluster =
            with_volumes(2, json!({"rollout": {"trigger": "Automatic", "maxUnavailable": 2, "analysis": analysis}}));
        let steps = steps(&edited(&cluster, json!({"image": "next"})));
        let wait = steps.iter().position(|it| it.contains("in the background")).unwrap();
        assert_eq!(steps[..wait].join(" ").matches("metrics-rep").count(), restarts, "{steps:?}");
    }
}

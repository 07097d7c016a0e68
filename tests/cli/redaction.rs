//! No planted secret survives, wherever it is declared or repeated.

use m3db_operator::cli::redact::Redactor;
use serde_json::json;

#[test]
fn secrets_go_and_the_rest_stays() {
    let config = "db:\n  env: default/metrics # PLANTED-comment\n  auth: {user: me, password: PLANTED-1}\n  \
                  odd: PLANTED-2\n  endpoints: ['https://me:PLANTED-3@etcd:2379']\n";
    let web = json!({
        "url": "https://hooks.example/PLANTED-4?key=PLANTED-5",
        "headers": [{"name": "Authorization", "value": "Bearer PLANTED-six"}],
        "body": "PLANTED-7",
    });
    let job = json!({"spec": {"template": {"spec": {"containers": [{"image": "PLANTED-8"}]}}}});
    let spec = json!({
        "image": "m3:v1",
        "envVars": [{"name": "KEY", "value": "PLANTED-9"}],
        "annotations": {"vault": "PLANTED-a"},
        "sidecarContainers": [{"args": ["--key=PLANTED-b"], "env": [{"name": "K", "value": "PLANTED-c"}]}],
        "rollout": {"steps": [{"analysis": {"web": web}}, {"analysis": {"job": job}}]},
    });
    let files = json!({"data": {"m3.yml": config, "key.pem": "PLANTED-d"}, "binaryData": {"key": "PLANTED-e"}});
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": json!({"spec": spec}).to_string(),
        "operator.m3db.io/mounted-config": files.to_string(),
    });
    let mut objects = json!([
        {"metadata": {"annotations": annotations}, "spec": spec, "status": {"message": "got PLANTED-9"}},
        {"data": {"spec.json": spec.to_string(), "config.json": files.to_string()}},
        {"data": {"m3.yml": "not: [yaml PLANTED-f"}},
        files,
    ]);
    let mut redactor = Redactor::default();
    redactor.object(&mut objects);
    redactor.messages(&mut objects);
    let log = "bootstrapped with PLANTED-1 PLANTED-3 PLANTED-5 PLANTED-six PLANTED-b\n\
               dial http://me:PLANTED-g@peer:80/?q=PLANTED-h failed\n{\"db_password\": \"PLANTED-unknown\"}";
    let all = objects.to_string() + &redactor.text(log);
    assert!(!all.contains("PLANTED"), "{all}");
    for kept in ["m3:v1", "KEY", "default/metrics", "etcd:2379", "hooks.example", "bootstrapped with", "peer:80"] {
        assert!(all.contains(kept), "{kept} is gone from {all}");
    }
}

#[test]
fn a_log_that_is_withheld_is_not_quoted_either() {
    let quote = format!("container db exits with 1{}PLANTED", m3db_operator::api::names::LOG_ENDS);
    let mut objects =
        json!([{"lastState": {"terminated": {"message": "PLANTED"}}}, {"blockers": [{"message": quote}]}]);
    let mut redactor = Redactor::withholding_logs(true);
    redactor.object(&mut objects);
    redactor.messages(&mut objects);
    assert!(!objects.to_string().contains("PLANTED") && objects.to_string().contains("exits with 1"), "{objects}");
}

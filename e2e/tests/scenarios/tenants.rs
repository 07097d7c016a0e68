//! What someone who may write M3DBClusters in one namespace can and cannot do through the operator.

use e2e::prelude::*;

use crate::faults::A0;
use crate::plugin::expect;
use crate::recorded::let_default_account_create_sets;

const PRIVATE: &str = "the neighbour's private words";

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

fn pod(name: &str, script: &str) -> Value {
    let container = json!({"name": name, "image": IMAGE, "command": ["sh", "-c", script]});
    object("Pod", name, json!({"containers": [container], "terminationGracePeriodSeconds": 0}))
}

async fn start(lab: &Lab, objects: &[Value]) -> Result<()> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    // The namespace's service account comes a moment after the namespace.
    eventually("the pod to be accepted", async || lab.apply_object(&list).await).await?;
    let pod = text(&objects[0]["metadata"]["name"]);
    lab.wait_object(Kind::Pod, pod, "to be ready", |it| Pod(it.clone()).is_ready()).await.map(drop)
}

/// The Service `server`. It logs each request's first line and answers with its `Host`; on 7201 with an error that has
/// the private words, and on 7202 without end.
async fn start_server(lab: &Lab) -> Result<()> {
    let script = r#"
        cat >/tmp/answer <<'END'
read -r first; echo "$1 $first" >>/tmp/asked
while read -r name value && [ ${#name} -gt 1 ]; do case $name in [Hh]ost:) host=${value%?};; esac; done
case $1 in
7201) printf 'HTTP/1.0 400 No\r\n\r\n{"error": "%s"}' "PRIVATE"; timeout 1 cat >/dev/null;;
7202) printf 'HTTP/1.0 200 OK\r\n\r\n'; yes;;
*) printf 'HTTP/1.0 200 OK\r\n\r\n{"host": "%s"}' "$host";;
esac
END
        touch /tmp/asked; for port in 7201 7202 8080 8099; do nc -ll -p $port -e sh /tmp/answer $port & done; wait"#;
    let ports = [7201, 7202, 8080, 8099].map(|port| json!({"name": format!("p{port}"), "port": port}));
    let service = object("Service", "server", json!({"selector": {"app": "server"}, "ports": ports}));
    start(lab, &[pod("server", &script.replace("PRIVATE", PRIVATE)), service]).await
}

async fn asked(lab: &Lab) -> Result<String> {
    lab.kubectl(&["exec", "server", "--", "cat", "/tmp/asked"]).await
}

/// Runs `body` with a second namespace.
fn with_neighbour(body: impl AsyncFnOnce(&Lab, &Lab) -> Result<()>) {
    scenario(async |lab| {
        let neighbour = lab.in_namespace(&format!("{}-n", lab.namespace()));
        lab.kubectl(&["create", "namespace", neighbour.namespace()]).await?;
        let outcome = body(lab, &neighbour).await;
        lab.kubectl(&["delete", "namespace", neighbour.namespace(), "--wait=false"]).await?;
        outcome
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_pod_with_the_go_operators_label_holds_only_what_it_could_manage() {
    with_neighbour(async |lab, neighbour| {
        let mut look_alike = pod("m3db-operator-0", "sleep 86400");
        look_alike["metadata"]["labels"] = json!({"name": "m3db-operator"});
        let_default_account_create_sets(neighbour).await?;
        let mut odd = pod("odd", "sleep 86400");
        odd["metadata"]["labels"] = json!({"name": "m3db-operator"});
        odd["spec"]["containers"][0]["args"] = json!([format!("-namespace={}", "a".repeat(70_000))]);
        start(lab, &[odd]).await?;
        start(neighbour, &[look_alike.clone()]).await?;
        start(lab, &[look_alike]).await?;
        let held = neighbour.apply(&Manifest::new("metrics").unschedulable()).await?;
        held.wait_blocker("LegacyOperatorStopped").await?;
        let cluster = lab
            .create(&Manifest::new("metrics").sizes(&[1]).spec(json!({"labels": {"name": "m3db-operator"}})))
            .await?;

        let_default_account_create_sets(lab).await?;
        lab.kubectl(&["annotate", "pod/m3db-operator-0", "changed=true"]).await?;
        cluster.wait_blocker("LegacyOperatorStopped").await?;
        let before = cluster.delete_pod(A0).await?;
        cluster.wait_successor(&before).await?;
        let after = lab.wait_object(Kind::Pod, A0, "to be ready", |it| Pod(it.clone()).is_ready()).await?;
        assert_eq!(Pod(after).host_id(), before.host_id());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn an_analysis_reaches_only_its_own_services_and_secrets_that_allow_it() {
    with_neighbour(async |lab, neighbour| {
        let manifest = Manifest::new("metrics").sizes(&[1]);
        let (cluster, (), ()) = tokio::try_join!(lab.create(&manifest), start_server(lab), start_server(neighbour))?;
        let (theirs, ports) = (format!("server.{}", neighbour.namespace()), json!([{"port": 8080}]));
        let their_ip = e2e::host(text(&neighbour.get(Kind::Service, "server").await?["spec"]["clusterIP"]));
        let alias = json!({"type": "ExternalName", "externalName": format!("{theirs}.svc.cluster.local"), "selector": {"a": "b"}, "ports": ports});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"key": "hush"}});
        let objects =
            [object("Service", "alias", alias), object("Service", "by-hand", json!({"ports": ports})), secret];
        lab.apply_object(&json!({"apiVersion": "v1", "kind": "List", "items": objects})).await?;
        let roll = async |analyses: Vec<Value>| {
            let steps: Value =
                analyses.into_iter().map(|it| json!({"analysis": it})).chain([json!({"pause": {}})]).collect();
            let rollout = json!({"trigger": "Automatic", "onFailure": "Rollback", "steps": steps});
            cluster.patch(json!({"image": NEXT_IMAGE, "rollout": rollout})).await
        };
        let web = |host: &str| json!({"web": {"url": format!("http://{host}/"), "jsonPath": "$.host", "equals": host}});

        let beside_the_operator = "m3db-operator-metrics";
        let hosts = [&theirs, &format!("{theirs}.svc"), &their_ip, "alias", "by-hand", beside_the_operator];
        for host in hosts.map(|host| format!("{host}:8080")).into_iter().chain(["server:22".into()]) {
            roll(vec![web(&host)]).await?;
            let blocker = cluster.wait_blocker_naming("AnalysisAllowed", &[&host]).await?;
            assert!(text(&blocker["advice"]).contains("analysis.allowedHosts"), "{blocker}");
        }
        let mut with_secret = web("server:8080");
        with_secret["web"]["headers"] = json!([{"name": "Key", "secretKeyRef": {"name": "login", "key": "key"}}]);
        // The lab's operator allows every host on this port.
        let mut unknown = web(&format!("{beside_the_operator}:8099"));
        unknown["consecutiveErrorLimit"] = json!(1000);
        roll(vec![with_secret, web(&format!("{theirs}:8099")), unknown]).await?;
        cluster.wait_blocker_naming("AnalysisAllowed", &["secret/login"]).await?;
        let status = cluster.get().await?["status"].take();
        assert!(status["rollout"]["phase"] == "Progressing" && items(&status["measurements"]).is_empty(), "{status}");
        assert_eq!([asked(lab).await?, asked(neighbour).await?], ["", ""]);

        lab.kubectl(&["label", "secret/login", &key("for-analysis=true")]).await?;
        let has_three = |status: &Value| Some(status["measurements"].clone()).filter(|it| items(it).len() >= 3);
        let measured = cluster.wait_status("three measurements", has_three).await?;
        assert_eq!(
            [0, 1, 2].map(|index| text(&measured[index]["result"])),
            ["Passed", "Passed", "Error"],
            "{measured}"
        );
        assert!(text(&measured[2]["message"]).contains("does not resolve"), "{measured}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_service_endpoint_may_be_elsewhere_but_is_neither_quoted_nor_read_for_ever() {
    with_neighbour(async |lab, neighbour| {
        start_server(neighbour).await?;
        for (name, port, words) in [("quoted", 7201, "M3 answers 400"), ("endless", 7202, "is longer than")] {
            let endpoint = format!("server.{}:{port}", neighbour.namespace());
            let manifest =
                Manifest::new(name).unschedulable().spec(json!({"externalCoordinator": {"serviceEndpoint": endpoint}}));
            let cluster = lab.apply(&manifest).await?;
            let status =
                cluster.wait_status(words, |status| Some(status.to_string()).filter(|it| it.contains(words))).await?;
            assert!(!format!("{status} {:?}", cluster.events().await?).contains(PRIVATE), "{status}");
            cluster.patch(json!({"frozen": true})).await?;
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn no_pod_runs_under_the_operators_account() {
    scenario(async |lab| {
        let (operator, account) = (lab.operator(), "m3db-operator");
        let job = json!({"spec": {"template": {"spec": {"serviceAccountName": account, "containers": [{"name": "a", "image": IMAGE}]}}}});
        let manifest = Manifest::new("borrower").unschedulable().spec(json!({
            "serviceAccountName": account,
            "podTemplate": {"spec": {"serviceAccount": account}},
            "rollout": {"steps": [{"analysis": {"job": job}}]},
        }));
        let beside = operator.lab().apply(&manifest).await?;
        for field in [
            "spec.serviceAccountName",
            "spec.podTemplate.spec.serviceAccount",
            "job.spec.template.spec.serviceAccountName",
        ] {
            beside.wait_blocker_naming("SpecValid", &[field, "the operator's own account"]).await?;
        }
        assert_eq!(operator.lab().names(Kind::StatefulSet, "").await?, [""; 0]);
        beside.delete().await?;
        // Elsewhere it is only a name.
        lab.apply(&manifest).await?.wait_sets().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_report_takes_the_logs_of_pods_with_secrets_only_on_request() {
    scenario(async |lab| {
        lab.kubectl(&["create", "secret", "generic", "login", "--from-literal=key=hush"]).await?;
        let variable = json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "login", "key": "key"}}});
        lab.create(&Manifest::new("metrics").sizes(&[1]).spec(json!({"envVars": [variable]}))).await?;
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("report.tgz").display().to_string();
        for (flag, words, has_log) in [("", "--all-logs takes them", false), (" --all-logs", "Wrote", true)] {
            expect(lab, &format!("report metrics --to {file}{flag}"), "", 0, &[words]).await?;
            assert_eq!(e2e::run("tar", &["-tf", &file], "").await?.contains("logs/metrics-rep0-0.log"), has_log);
        }
        expect(lab, "status metrics --as nobody --as-group none", "", 1, &["User \"nobody\" cannot get"]).await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_tenant_can_have_a_release_of_its_own() {
    scenario(async |lab| {
        let scope = format!("--set=watchNamespace={}", lab.namespace());
        let install = ["install", "second", "helm/m3db-operator", "--dry-run=server", &scope];
        let refusal = lab.helm(&install).await.expect_err("two releases own the CRD");
        assert!(format!("{refusal:#}").contains("CustomResourceDefinition"), "{refusal:#}");
        lab.helm(&[&install[..], &["--set=crd.install=false"]].concat()).await.map(drop)
    });
}

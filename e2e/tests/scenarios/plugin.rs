//! `kubectl m3db`, run through kubectl.

use e2e::plugin;
use e2e::prelude::*;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

const SECRET: &str = "planted-s3cr3t-value";

/// Runs a command line with `input`, checks its exit code, and returns all that it printed.
pub async fn m3db(lab: &Lab, line: &str, input: &str, code: i32) -> Result<String> {
    let mut child = plugin(&line.split(' ').chain(["-n", lab.namespace()]).collect::<Vec<_>>())?;
    child.stdin.take().context("no stdin")?.write_all(input.as_bytes()).await?;
    let output = child.wait_with_output().await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    lab.note(&format!("$ kubectl m3db {line}\n{printed}"));
    ensure!(output.status.code() == Some(code), "`{line}` ended with {}, not {code}", output.status);
    Ok(printed)
}

pub async fn expect(lab: &Lab, line: &str, input: &str, code: i32, parts: &[&str]) -> Result<()> {
    let printed = m3db(lab, line, input, code).await?;
    parts.iter().try_for_each(|part| printed.contains(part).then_some(()).with_context(|| format!("no {part:?}")))
}

/// The pods that the plan restarts, in order, and how many shards it moves.
async fn foreseen(lab: &Lab, file: &str) -> Result<(Vec<String>, u64)> {
    let plan: Value = serde_json::from_str(&m3db(lab, "plan -f - -o json", file, 0).await?)?;
    let (steps, waits) = (items(&plan["clusters"][0]["steps"]), items(&plan["clusters"][0]["waits"]));
    ensure!(waits.is_empty(), "the plan does not reach a ready cluster");
    let pods = steps.iter().flat_map(|step| items(&step["pods"])).map(|pod| text(pod).to_owned());
    Ok((pods.collect(), steps.iter().filter_map(|step| step["shards"].as_u64()).sum()))
}

const DEPLOY: &str = "deploy -f - --timeout 5m";
const WAIT: &str = "wait metrics --timeout 5m";

#[test]
#[ignore = "needs the lab"]
fn a_pipeline_previews_deploys_fails_and_corrects() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics").spec(json!({"envVars": [{"name": "KEY", "value": SECRET}]}));
        let (file, cluster) = (manifest.json().to_string(), lab.cluster("metrics"));
        expect(lab, "deploy -f - --dry-run", &file, 0, &["is new", "create the placement with 3 nodes"]).await?;
        expect(lab, "status metrics", "", 1, &["has no M3DBCluster metrics"]).await?;
        expect(lab, DEPLOY, &file, 0, &["ready, with 3/3 nodes"]).await?;
        expect(lab, "plan -f -", &file, 0, &["Nothing would change"]).await?;
        let resharded = manifest.clone().spec(json!({"numberOfShards": 24})).json().to_string();
        expect(lab, "plan -f -", &resharded, 1, &["12 → 24", "numberOfShards cannot be changed"]).await?;

        let broken = manifest.clone().spec(json!({"image": crate::faults::WRONG_IMAGE})).json().to_string();
        expect(
            lab,
            DEPLOY,
            &broken,
            1,
            &["m3dbnode: not found", "Blocked by", "PodBroken:", "Latest events", "m3db abort"],
        )
        .await?;
        expect(lab, "status metrics", "", 0, &["metrics-rep0-0", "prometheus:lab"]).await?;
        let grown = manifest.sizes(&[2, 1, 1]).json().to_string();
        let (restarted, moved) = foreseen(lab, &grown).await?;
        assert!(restarted.iter().all(|pod| pod.starts_with("metrics-rep0-")), "{restarted:?}");
        assert_eq!((restarted.contains(&"metrics-rep0-0".into()), moved), (true, 6));
        expect(lab, DEPLOY, &grown, 0, &["approved the update", "ready, with 4/4 nodes"]).await?;
        let placement: Value = serde_json::from_str(&m3db(lab, "placement metrics -o json", "", 0).await?)?;
        assert_eq!(items(&find(&placement["members"], "pod", "metrics-rep0-1")["available"]).len(), 6);
        for object in lab.list(Kind::StatefulSet, "").await?.into_iter().chain([cluster.get().await?]) {
            assert!(object["metadata"]["annotations"][key("update")].is_null(), "an approval was left");
        }

        let old = cluster.pod("metrics-rep0-1").await?;
        expect(lab, "replace metrics-rep0-1", "", 1, &["its 6 shards", "--yes"]).await?;
        m3db(lab, "replace pod/metrics-rep0-1 --yes", "", 0).await?;
        m3db(lab, WAIT, "", 0).await?;
        assert_ne!(cluster.pod("metrics-rep0-1").await?.host_id(), old.host_id());

        let archive = lab.state().join(format!("{}.tar.gz", lab.namespace())).display().to_string();
        m3db(lab, &format!("report metrics --to {archive}"), "", 0).await?;
        let names = e2e::run("tar", &["-tzf", &archive], "").await?;
        let content = e2e::run("tar", &["-xzOf", &archive], "").await?;
        std::fs::remove_file(archive)?;
        assert!(names.contains("/logs/metrics-rep1-0.log") && names.contains("/m3.yaml"), "{names}");
        assert!(content.contains("name: KEY") && !content.contains(SECRET));
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_person_steers_a_rollout() {
    scenario(async |lab| {
        let steps = json!({"rollout": {"steps": [{"pods": 1}, {"pause": {}}, {"groups": 2}, {"pause": {}}]}});
        let manifest = Manifest::new("metrics").spec(steps);
        let cluster = lab.create(&manifest).await?;
        expect(lab, "status -A", "", 0, &[lab.namespace(), "3/3"]).await?;
        expect(lab, "placement metrics", "", 0, &["12 shards in 3 replicas", "0-11"]).await?;
        expect(lab, "abort metrics", "", 1, &["no rollout is under way"]).await?;
        let next = manifest.spec(json!({"image": NEXT_IMAGE}));
        let parts = ["wait for approval", "pause until `promote` (rollout step 4)", "3 pods would restart"];
        expect(lab, "plan -f -", &next.json().to_string(), 0, &parts).await?;

        lab.apply(&next).await?;
        expect(lab, WAIT, "", 1, &["nobody has approved", "kubectl m3db update metrics"]).await?;
        m3db(lab, "update metrics --parallel 2", "", 0).await?;
        m3db(lab, &format!("{WAIT} --for pause"), "", 0).await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE, IMAGE, IMAGE]);
        expect(lab, &format!("{WAIT} --for group=a"), "", 0, &["group a matches the spec"]).await?;
        expect(lab, "wait metrics --for group=b --timeout 2s", "", 70, &["has not finished group b"]).await?;
        expect(lab, "wait metrics --timeout 4s", "", 70, &["kubectl m3db promote metrics"]).await?;
        expect(lab, "status metrics", "", 0, &["1/3 pods", "▶ pause", "differs", "kubectl m3db abort metrics"]).await?;
        expect(lab, "abort metrics", "", 0, &["status metrics", "--watch"]).await?;
        expect(lab, &format!("{WAIT} --for rollback"), "", 0, &["rolled back"]).await?;
        expect(lab, &format!("{WAIT} --for group=b"), "", 1, &["cannot finish group b"]).await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [IMAGE; 3]);
        expect(lab, WAIT, "", 1, &["cannot become ready"]).await?;
        m3db(lab, "retry metrics", "", 0).await?;
        m3db(lab, "promote metrics --full", "", 0).await?;
        m3db(lab, WAIT, "", 0).await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        expect(lab, "history metrics", "", 0, &[IMAGE, NEXT_IMAGE]).await?;

        m3db(lab, "pause metrics", "", 0).await?;
        let change = format!("{NEXT_IMAGE} → {IMAGE}");
        expect(lab, "undo metrics --dry-run", "", 0, &[&change, "nothing was changed"]).await?;
        expect(lab, "undo metrics", "", 1, &[&change, "was rolled out in full", "--yes"]).await?;
        assert_eq!(cluster.get().await?["spec"]["image"], NEXT_IMAGE);
        expect(lab, "undo metrics --yes", "", 0, &[&change, "It is paused"]).await?;
        expect(lab, "promote metrics", "", 0, &["no longer paused"]).await?;
        m3db(lab, "promote metrics --full", "", 0).await?;
        m3db(lab, WAIT, "", 0).await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [IMAGE; 3]);

        let before = cluster.each_pod(|pod| text(&pod["metadata"]["uid"])).await?;
        m3db(lab, "restart metrics", "", 0).await?;
        m3db(lab, WAIT, "", 0).await?;
        let after = cluster.each_pod(|pod| text(&pod["metadata"]["uid"])).await?;
        assert!(after.iter().all(|uid| !before.contains(uid)), "a pod was not restarted");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_file_with_its_own_config_crashes_and_is_undone() {
    scenario(async |lab| {
        let manifest = crate::faults::with_own_config(lab, LAB_ETCD).await?.sizes(&[1]);
        let (cluster, name) = (lab.cluster("metrics"), text(&manifest.json()["spec"]["configMapName"]));
        let good = lab.get(Kind::ConfigMap, name).await?["data"].take();
        let file = |config: &str| {
            let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"m3.yml": config}});
            format!("{}\n---\n{config}\n", manifest.json())
        };
        expect(lab, DEPLOY, &file(text(&good["m3.yml"])), 0, &[&format!("configmap/{name} applied"), "ready"]).await?;

        let kubeconfig = lab.state().join("kubeconfig").display().to_string();
        let context = lab.kubectl(&["config", "current-context"]).await?;
        m3db(lab, &format!("status metrics --kubeconfig {kubeconfig} --context {}", context.trim()), "", 0).await?;
        expect(lab, "status metrics --context absent", "", 1, &["absent"]).await?;
        let offered = plugin(&["__complete", "status", "-n", lab.namespace(), "me"])?.wait_with_output().await?.stdout;
        assert_eq!(String::from_utf8(offered)?, "metrics\n:4\n");
        let mut watcher = plugin(&["status", "metrics", "--watch", "-n", lab.namespace()])?;
        let mut watched = BufReader::new(watcher.stdout.take().context("no stdout")?).lines();

        let mut bad: Value = serde_saphyr::from_str(text(&good["m3.yml"]))?;
        bad["db"]["noSuchKey"] = 1.into();
        expect(lab, "plan -f -", &file(&bad.to_string()), 0, &["noSuchKey", "1 pod would restart"]).await?;
        expect(lab, DEPLOY, &file(&bad.to_string()), 1, &["keeps crashing", "field noSuchKey not found"]).await?;
        while !watched.next_line().await?.context("the watch has ended")?.contains("keeps failing") {}

        expect(lab, "undo metrics --to-revision 7", "", 1, &["has no revision 7"]).await?;
        expect(lab, "undo metrics --dry-run", "", 0, &[&format!("configmap/{name} data"), "noSuchKey"]).await?;
        assert_ne!(lab.get(Kind::ConfigMap, name).await?["data"], good);
        expect(lab, "undo metrics --to-revision 1", "", 0, &["earlier content restored"]).await?;
        m3db(lab, WAIT, "", 0).await?;
        assert_eq!(lab.get(Kind::ConfigMap, name).await?["data"], good);

        cluster.patch(json!({"image": NEXT_IMAGE, "frozen": true})).await?;
        cluster.begin_delete().await?;
        expect(lab, WAIT, "", 1, &["being deleted"]).await
    });
}

/// Several coordinators get a rollup wrong, so the operator refuses one that is new.
fn rollup() -> Value {
    let rollup = json!({"metricName": "requests_by_job", "groupBy": ["job"], "aggregations": ["Sum"]});
    let policies = json!([{"resolution": "1m", "retention": "2h"}]);
    let rule = json!({"name": "by job", "filter": "__name__:requests", "transforms": [{"rollup": rollup}], "storagePolicies": policies});
    json!({"configOverrides": {"coordinator": {"downsample": {"rules": {"rollupRules": [rule]}}}}})
}

#[test]
#[ignore = "needs the lab"]
fn an_import_keeps_its_rules_and_status_names_doubts_and_losses() {
    scenario(async |lab| {
        let mut etcd = e2e::OwnEtcd::new(lab).await?;
        let manifest = Manifest::new("metrics").sizes(&[2]).spec(rollup()).spec(json!({"etcdEndpoints": [etcd.url()]}));
        let cluster = lab.apply(&manifest).await?;
        cluster.wait_reason("Stalled", "RulesRefused").await?;
        cluster.annotate("accept-rules=true").await?;
        cluster.wait_ready().await?;
        expect(lab, "status metrics", "", 0, &["RulesInexact", "Answers may be incomplete", "rollup rules"]).await?;

        let export = m3db(lab, "export metrics", "", 0).await?;
        let (stored, documents) =
            (lab.get(Kind::ConfigMap, "m3db-backup-metrics").await?, serde_saphyr::from_multiple::<Value>(&export)?);
        let keys =
            |copy: &Value| copy["data"].as_object().into_iter().flatten().map(|it| it.0.clone()).collect::<Vec<_>>();
        assert_eq!(keys(&stored), ["format", "namespaces", "owner", "placement", "versions"]);
        assert_eq!(keys(&documents[1]), ["format", "namespaces", "placement"]);
        cluster.delete().await?;
        expect(lab, "import -f - --timeout 10m", &export, 0, &["ready"]).await?;

        etcd.lose().await?;
        cluster.wait_reason("Stalled", "PlacementMissing").await?;
        expect(lab, "status metrics", "", 0, &["accept-data-loss gives up\n  the placement"]).await
    });
}

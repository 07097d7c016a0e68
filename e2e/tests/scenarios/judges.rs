//! `lint`, the CRD and the operator judge a spec alike, and `plan` shows what Kubernetes would refuse of its objects.

use e2e::prelude::*;
use kube::api::PostParams;

use crate::plugin::{expect, m3db};

const SEEDS: u64 = 200;

/// Values on both sides of the rules, by the path that each is merged in at.
fn choices() -> Vec<(&'static str, Value)> {
    let long = "x".repeat(64);
    let group = |name: &str| json!([{"name": name, "numInstances": 1}]);
    let retention = |period: &str, block: &str| json!([{"name": "a", "options": {"retentionOptions": {"retentionPeriod": period, "blockSize": block}}}]);
    let analysis = |fields: Value| json!([{"analysis": fields}]);
    let web = |path: &str| analysis(json!({"web": {"url": "http://a", "jsonPath": path}, "max": 0}));
    vec![
        ("zone", json!(["", "eu-1", "eu 1", "-eu", long])),
        (
            "nodeEndpointFormat",
            json!([
                "",
                "{{.PodName}}.x:9000",
                "{{ .PodName }}.{{ .PodNamespace }}:{{ .Port }}",
                "{{.PodName}}",
                "a:1",
                "{{.Pod}}:1",
                "{{.PodName}}:70000",
                "{{.PodName}}.1:1",
                "{{.PodName}}:1{{.Port}}"
            ]),
        ),
        (
            "isolationGroups",
            json!([group("A_1"), group("a b"), group(""), group(&long), [], [{"name": "a", "numInstances": 13}], [{"name": "a", "numInstances": 1, "usePodAntiAffinity": true}]]),
        ),
        ("image", json!(["m3", "", "m 3"])),
        ("imagePullPolicy", json!(["Never", "", "Often"])),
        ("numberOfShards", json!([1, 0, 65_536, 65_537, 3_000_000_000u64])),
        ("etcdEndpoints", json!([[], ["etcd:2379"], ["http://[fd00::1]:2379"], ["ftp://etcd"], ["http://etcd/v3"]])),
        (
            "namespaces",
            json!([retention("2d", "2h"), retention("1h", "2h"), retention("1w", "2h"), retention("1.5d", "1h"), retention("48h", "0"), [{"name": "", "preset": "10s:2d"}], [{"name": "a", "preset": ""}]]),
        ),
        ("deleteNamespaces", json!([["gone"], ["default"], [""]])),
        ("labels", json!([{"a": "b"}, {"a": "b c"}, {"operator.m3db.io/x": "y"}])),
        (
            "configOverrides",
            json!([{"db": {"logging": {"level": "warn"}}}, {"db": {"hostID": {"resolver": "hostname"}}}, {"coordinator": null}]),
        ),
        ("podTemplate", json!([{"spec": {"containerz": []}}, {"spec": {"priority": 0}}, {"spec": {"hostname": "a"}}])),
        (
            "coordinator",
            json!([{"image": "m3"}, {"image": ""}, {"image": "m3", "replicas": 0}, {"image": "m3", "configOverrides": {"listenAddress": ":1"}}]),
        ),
        ("repair", json!([{"enabled": true, "throttle": "1m"}, {"throttle": "soon"}])),
        ("networkPolicy", json!([{}, {"clients": [{}]}, {"monitoring": [{"podSelector": {}}]}])),
        (
            "topics",
            json!([[{"name": "a", "numberOfShards": 1}], [{"name": "a b", "numberOfShards": 1}], [{"name": "a", "numberOfShards": 1, "consumerServices": [{"name": "b", "messageTTL": "0"}]}]]),
        ),
        ("runtimeOptions.readConsistencyLevel", json!(["one", "most"])),
        ("containerResources.limits", json!([{"cpu": "1"}, {"cpu": 1}, {"cpu": "much"}])),
        (
            "rollout.restartAt",
            json!([
                "2026-01-01T00:00:00Z",
                "2026-01-01T00:00Z",
                "2026-01-01 00:00:00Z",
                "2026-01-01T00:00:00+01",
                "2026-02-30T00:00:00Z",
                "2026-01-01T00:00:00.5-01:30",
                ""
            ]),
        ),
        ("rollout.maxUnavailable", json!([1, 0, "50%", "050%", "+5%", "1"])),
        ("rollout.progressDeadline", json!(["1h30m", "0", ".5h", "1", "", "1µs", "+1m"])),
        (
            "rollout.steps",
            json!([[{}], [{"pods": 1}], web("$.a"), web("$..a..b"), analysis(json!({"prometheus": {"query": "up"}})), analysis(json!({"prometheus": {"query": ""}, "max": 1}))]),
        ),
    ]
}

/// Each choice alone comes first, and then pairs. It is frozen, so that no pod is made.
fn spec(seed: u64, choices: &[(&str, &Value)]) -> Manifest {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut pick = || choices[random.usize(..choices.len())];
    let picked = choices.get(seed as usize).map_or_else(|| vec![pick(), pick()], |alone| vec![*alone]);
    let manifest = Manifest::new(&format!("seed-{seed}")).sizes(&[1]).spec(json!({"frozen": true}));
    picked.into_iter().fold(manifest, |manifest, (path, value)| {
        manifest.spec(path.rsplit('.').fold(value.clone(), |inner, name| json!({name: inner})))
    })
}

#[test]
#[ignore = "needs the lab"]
fn lint_refuses_just_what_the_crd_or_the_operator_does() {
    scenario(async |lab| {
        let lists = choices();
        let choices: Vec<_> =
            lists.iter().flat_map(|(path, values)| items(values).iter().map(|it| (*path, it))).collect();
        let specs: Vec<_> = (0..SEEDS).map(|seed| spec(seed, &choices)).collect();
        let file: String = specs.iter().map(|it| format!("--- {}\n", it.json())).collect();
        let printed = m3db(lab, "lint -f - -o json", &file, 1).await?;
        let linted: Value = serde_json::from_str(printed.rsplit_once("error: ").context("no verdict")?.0)?;

        let (clusters, mut disagreements, mut refused) = (lab.api(Kind::Cluster), Vec::new(), [0; 3]);
        for (manifest, line) in specs.iter().zip(1..) {
            let finding = items(&linted["findings"]).iter().find(|it| it["line"] == line);
            let verdict = match clusters
                .create(&PostParams::default(), &serde_json::from_value(manifest.json().clone())?)
                .await
            {
                Err(error) => Some((1, error.to_string())),
                Ok(_) => {
                    let cluster = lab.cluster(manifest.name());
                    let status = cluster.wait_status("a verdict", |status| Some(status.clone())).await?;
                    clusters.delete(manifest.name(), &Default::default()).await?;
                    let is_refusal = |it: &&Value| ["SpecValid", "NamespaceValid"].contains(&text(&it["gate"]));
                    items(&status["blockers"]).iter().find(is_refusal).map(|it| (2, it.to_string()))
                }
            };
            refused[verdict.as_ref().map_or(0, |it| it.0)] += 1;
            if finding.is_some() != verdict.is_some() {
                disagreements
                    .push(format!("{}\n  lint: {finding:?}\n  the others: {verdict:?}", manifest.json()["spec"]));
            }
        }
        assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
        assert!(
            refused.iter().all(|count| *count > 20),
            "accepted, refused by the CRD, and by the operator: {refused:?}"
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn plan_shows_what_kubernetes_would_refuse_of_the_objects() {
    scenario(async |lab| {
        eventually("the default account", async || lab.kubectl(&["get", "serviceaccount/default"]).await).await?;
        let job = json!({"spec": {"template": {"spec": {"containers": [{"name": "No", "image": IMAGE}]}}}});
        let stray_mount =
            json!([{"name": "a", "image": IMAGE, "volumeMounts": [{"name": "absent", "mountPath": "/a"}]}]);
        for (spec, words) in [
            (json!({"sidecarContainers": stray_mount}), "volumeMounts[0].name: Not found"),
            (json!({"priorityClassName": "absent"}), "no PriorityClass with name absent"),
            (json!({"serviceAccountName": "absent"}), "serviceaccount \"absent\" not found"),
            (json!({"dataDirVolumeClaimTemplate": {"spec": {"accessModes": ["Shared"]}}}), "accessModes"),
            (json!({"networkPolicy": {"clients": [{"ipBlock": {"cidr": "near"}}]}}), "cidr"),
            (json!({"rollout": {"steps": [{"analysis": {"job": job}}]}}), "containers[0].name"),
        ] {
            expect(lab, "plan -f -", &Manifest::new("metrics").spec(spec).json().to_string(), 1, &["Refused", words])
                .await?;
        }
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "own"}});
        let manifest = Manifest::new("metrics").spec(json!({"serviceAccountName": "own", "networkPolicy": {}}));
        let mistaken = Manifest::new("metrics").spec(json!({"priorityClassName": "own-class"}));
        expect(lab, "plan -f -", &json!([account, mistaken.json()]).to_string(), 1, &["own-class"]).await?;
        expect(lab, "plan -f -", &json!([account, manifest.json()]).to_string(), 0, &["create the NetworkPolicy"]).await
    });
}

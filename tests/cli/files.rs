//! `lint` and `render`, on files as people write them.

use serde_json::{Value, json};

use crate::{MINIMAL, run};

fn refusal(input: impl AsRef<[u8]>) -> String {
    let (code, printed) = run("lint -f -", input);
    assert_eq!(code, 1, "{printed}");
    printed
}

#[test]
fn every_spelling_of_a_file_renders_the_same() {
    let clean = run("render -f -", MINIMAL);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&clean.1).unwrap();
    let sets = objects.iter().filter(|it| it["kind"] == "StatefulSet").map(|it| &it["metadata"]["name"]);
    let names = ["rep0", "rep1", "rep2", "etcd0", "etcd1", "etcd2"].map(|set| json!(format!("metrics-{set}")));
    assert_eq!(sets.cloned().collect::<Vec<_>>(), names);

    let value: Value = serde_saphyr::from_str(MINIMAL).unwrap();
    let other = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}});
    let merged = MINIMAL.replace("{name: a,", "&group {name: a,").replace("b, numInstances: 1", "b, <<: *group");
    for variant in [
        format!("\u{feff}{}", MINIMAL.replace('\n', "\r\n")).into_bytes(),
        format!("\u{feff}{MINIMAL}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n# nothing\n---\n{other}\n---\n{MINIMAL}\n---\n").into_bytes(),
        format!("{value:#}").replace("  ", "\t").into_bytes(),
        json!({"apiVersion": "v1", "kind": "List", "items": [other, value]}).to_string().into_bytes(),
        merged.into_bytes(),
        MINIMAL.replace("Shards: 24", "Shards: 2.4e1").replace("Factor: 3", "Factor: 3.0").into_bytes(),
    ] {
        assert_eq!(run("render -f -", &variant), clean, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (right, wrong, message) in [
        (
            "numberOfShards",
            "numberOfShard",
            ":10: spec.numberOfShard is not a known field; did you mean numberOfShards?",
        ),
        (
            "numberOfShards: 24",
            "numberOfShards: '24'",
            ":10: spec.numberOfShards is the text \"24\", and must be a whole",
        ),
        ("numberOfShards: 24", "image: x", ":10: spec.image is given twice, first on line 8"),
        ("b, numInstances: 1", "b", ":13: spec.isolationGroups[1].numInstances is missing"),
        ("  securityContext", "securityContext", ":23: securityContext is not a known field; it belongs under spec"),
        ("10s:2d", "10s:3d", ":16: spec.namespaces[0].preset is \"10s:3d\""),
        ("Factor: 3", "Factor: 2", ":11: spec.isolationGroups has 3 groups"),
        ("kind: M3DBCluster", "kind: M3dbCluster", ":4: kind is \"M3dbCluster\"; use M3DBCluster"),
        ("numberOfShards: 24", "numberOfShards: 08", ":10: kubectl does not read the value 08"),
        ("numberOfShards: 24", "numberOfShards: 24\n  labels: {on: a}", ":11: kubectl does not read the key on"),
        ("numberOfShards: 24", "numberOfShards: 24\n  labels: {y: a}", ":11: kubectl does not read the key y"),
        (
            "numberOfShards: 24",
            "numberOfShards: 24\n  podTemplate: {spec: {containerz: []}}",
            ":11: spec.podTemplate.spec.containerz",
        ),
        (
            "numberOfShards: 24",
            "numberOfShards: 24\n  rollout: {restartAt: 2026-01-01T00:00Z}",
            ":11: spec.rollout.restartAt",
        ),
        (
            "numberOfShards: 24",
            "numberOfShards: 24\n  configOverrides: {db: {hostID: {resolver: hostname}}}",
            ":11: spec.configOverrides.db.hostID",
        ),
        ("numberOfShards: 24", "numberOfShards: 24\n  frozen: tRue", ":11: kubectl does not read the value tRue"),
        ("kind:", "Kind:", ":4: this object has no kind"),
    ] {
        let printed = refusal(MINIMAL.replace(right, wrong));
        assert!(printed.contains(&format!("<stdin>{message}")), "{printed}");
    }
    assert!(refusal(format!("{MINIMAL}---\n{MINIMAL}")).contains("is that of the cluster at <stdin>:6 too"));
    let item = MINIMAL.replace("10s:2d", "10s:3d").replace('\n', "\n    ");
    let printed = refusal(format!("---\n---\napiVersion: v1\nkind: List\nitems:\n  - {item}"));
    assert!(printed.contains("<stdin>:21: spec.namespaces[0].preset"), "{printed}");
}

#[test]
fn a_file_past_a_limit_is_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, n| text + &level(n));
    assert!(refusal(laughs).contains("with its aliases written out"));
    let anchors: String = (0..58).map(|n| format!("&a{n} {{a: ")).collect();
    assert!(
        refusal(format!("{anchors}[{}]{}", "0,".repeat(400_000), "}".repeat(58))).contains("a copy for each anchor")
    );
    assert!(refusal("- ".repeat(100) + "x").contains("64 levels"));
    assert!(refusal("#".repeat(9 << 20)).contains("8 MiB"));
    assert!(refusal("a: &a [*a]").contains("<stdin>:1:"));
    assert!(refusal("").contains("no M3DBCluster"));
}

#[test]
fn a_config_map_in_the_input_serves_the_cluster() {
    let rendered: Value = serde_json::from_str(&run("render -f - -o json", MINIMAL).1).unwrap();
    let mut config = rendered["items"][0].clone();
    config["metadata"]["name"] = json!("mine");
    let cluster = format!("{MINIMAL}  configMapName: mine\n");
    assert!(run("lint -f -", &cluster).1.contains("configmap/mine is not in the input"));
    assert_eq!(run("render -f -", &cluster).0, 1);
    assert_eq!(run("render -f -", format!("{cluster}---\n{config}")).0, 0);
    config["data"] = json!({"other.yml": ""});
    assert!(refusal(format!("{cluster}---\n{config}")).contains(":24: spec.configMapName"));
}

#[test]
#[ignore = "needs ../shared/manifests beside the checkout"]
fn published_manifests_are_judged_as_the_operator_judges_them() {
    let sources = std::fs::read_dir("../shared/manifests").unwrap();
    let mut tried = 0;
    for source in sources.map(|source| source.unwrap().path()) {
        let notes = std::fs::read_to_string(source.join("SOURCES.md")).unwrap();
        for row in notes.lines().filter(|line| line.starts_with("| `")) {
            let file = std::fs::read(source.join(row.split('`').nth(1).unwrap())).unwrap();
            // A manifest whose only mistake is to name no etcd gets a managed one.
            let mistake = row.split_once("**Invalid:**").map(|(_, it)| it);
            let is_invalid =
                mistake.is_some_and(|it| !it.contains("etcd") || it.contains("group")) || row.contains("Placeholders");
            let (code, printed) = run("lint -f -", file);
            assert_eq!(code, i32::from(is_invalid), "{row}\n{printed}");
            tried += 1;
        }
    }
    assert!(tried > 0);
}

#[test]
fn a_dollar_in_the_config_stays_text_unless_it_names_a_variable_in_braces() {
    let fields = json!({"a": "pa$word", "b": "pa$$word", "c": "${NAME}", "d": "$${1}", "e": "^end$"});
    let (code, printed) =
        run("render -f - -o json", format!("{MINIMAL}  configOverrides: {{db: {{logging: {{fields: {fields}}}}}}}"));
    assert_eq!(code, 0, "{printed}");
    let objects: Value = serde_json::from_str(&printed).unwrap();
    let config: Value = serde_json::from_str(objects["items"][0]["data"]["m3.yml"].as_str().unwrap()).unwrap();
    let escaped = json!({"a": "pa$$word", "b": "pa$$$$word", "c": "${NAME}", "d": "$${1}", "e": "^end$"});
    assert_eq!(config["db"]["logging"]["fields"], escaped);
}

#[test]
fn an_own_config_that_would_swell_in_the_operator_is_refused() {
    let anchors: String = (0..58).map(|n| format!("&a{n} {{a: ")).collect();
    let nested = format!("{anchors}[{}]{}", "0,".repeat(10_000), "}".repeat(58));
    let config =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}, "data": {"m3.yml": nested}});
    let printed = refusal(format!("{MINIMAL}  configMapName: mine\n---\n{config}"));
    assert!(printed.contains("spec.configMapName") && printed.contains("budget"), "{printed}");
}

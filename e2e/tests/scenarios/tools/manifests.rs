//! kustomize, and the JSON schema.

use e2e::prelude::*;
use e2e::{repository, run};

use super::Folder;

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn kustomize_reaches_images_and_generated_names() -> Result<()> {
    let folder = Folder::new()?;
    let component = repository().join("integrations/kustomize").display().to_string();
    run("cp", &["-r", &component, &format!("{}/m3db", folder.path())], "").await?;
    let from = |kind: &str, name| json!({"name": name, "valueFrom": {kind: {"name": name, "key": "k"}}});
    let manifest = Manifest::new("metrics").spec(json!({
        "configMapName": "config",
        "imagePullSecrets": [{"name": "secret"}],
        "envVars": [from("configMapKeyRef", "config"), from("secretKeyRef", "secret")],
        "initContainers": [{"name": "first", "image": IMAGE}],
        "sidecarContainers": [{"name": "beside", "image": IMAGE}],
    }));
    folder.write("cluster.yaml", manifest.json())?;
    let build = async |components: &[&str]| {
        let kustomization = json!({
            "resources": ["cluster.yaml"],
            "components": components,
            "images": [{"name": "quay.io/m3db/m3dbnode", "newTag": "next"}],
            "configMapGenerator": [{"name": "config", "literals": ["k=v"]}],
            "secretGenerator": [{"name": "secret", "literals": ["k=v"]}],
        });
        folder.write("kustomization.yaml", &kustomization)?;
        let built = run("kustomize", &["build", &folder.path()], "").await?;
        anyhow::Ok(Value::Array(serde_saphyr::from_multiple(&built)?))
    };
    assert_eq!(find(&build(&[]).await?, "kind", "M3DBCluster")["spec"]["image"], IMAGE);

    let objects = build(&["m3db"]).await?;
    let name = |kind| text(&find(&objects, "kind", kind)["metadata"]["name"]);
    for (path, expected) in [
        ("/image", NEXT_IMAGE),
        ("/initContainers/0/image", NEXT_IMAGE),
        ("/sidecarContainers/0/image", NEXT_IMAGE),
        ("/configMapName", name("ConfigMap")),
        ("/envVars/0/valueFrom/configMapKeyRef/name", name("ConfigMap")),
        ("/envVars/1/valueFrom/secretKeyRef/name", name("Secret")),
        ("/imagePullSecrets/0/name", name("Secret")),
    ] {
        assert_eq!(find(&objects, "kind", "M3DBCluster")["spec"].pointer(path), Some(&json!(expected)), "{path}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs the lab's tools"]
async fn the_schema_takes_the_examples_and_names_mistakes() -> Result<()> {
    let folder = Folder::new()?;
    let write = |name: &str, spec| folder.write(&format!("{name}.json"), Manifest::new("metrics").spec(spec).json());
    let schema = "--schemafile=integrations/m3dbcluster.schema.json";
    let number = write("number", json!({"rollout": {"maxUnavailable": 2}, "podMetadata": {"name": "free"}}))?;
    let share = write("share", json!({"rollout": {"maxUnavailable": "50%", "steps": [{"pause": {}}]}}))?;
    let examples = ["docs/examples/minimal.yaml", "docs/examples/production.yaml"];
    run("check-jsonschema", &[schema, &number, &share, examples[0], examples[1]], "").await?;

    let mistakes = json!({"imgae": "x", "image": null, "numberOfShards": "many", "rollout": {"maxUnavailable": true}});
    // It reports on standard output, which `run` keeps only from a success.
    let reported = ["-c", r#"! check-jsonschema "$@""#, "sh", schema, &write("wrong", mistakes)?];
    let report = run("sh", &reported, "").await?;
    for word in ["'imgae'", "'image' is a required", "spec.numberOfShards", "spec.rollout.maxUnavailable"] {
        assert!(report.contains(word), "{word} is not in {report}");
    }
    Ok(())
}

//! What the chart renders from its values.

use e2e::prelude::*;
use e2e::{repository, run};

const CHART: &str = "helm/m3db-operator";
const DEFAULT_IMAGE: &str = concat!("m3db-operator:v", env!("CARGO_PKG_VERSION"));

async fn render(lab: &Lab, chart: &str, arguments: &[&str]) -> Result<Value> {
    let yaml = lab.helm(&[&["template", "m3db-operator", chart], arguments].concat()).await?;
    Ok(Value::Array(serde_saphyr::from_multiple(&yaml)?))
}

fn pod(objects: &Value) -> &Value {
    &find(objects, "kind", "Deployment")["spec"]["template"]["spec"]
}

#[test]
#[ignore = "needs the lab"]
fn values_reused_from_the_go_chart_give_our_defaults() {
    scenario(async |lab| {
        // `helm upgrade --reuse-values` renders our templates with the old chart's values in place of ours.
        let folder = tempfile::tempdir()?;
        let old = folder.path().to_str().context("not UTF-8")?;
        run("cp", &["-r", &format!("{CHART}/."), old], "").await?;
        let values = json!({
            "operator": {"name": "m3db-operator"},
            "image": {"repository": "quay.io/m3db/m3db-operator", "tag": "v0.14.0"},
            "environment": "production",
        });
        std::fs::write(folder.path().join("values.yaml"), values.to_string())?;
        assert_eq!(render(lab, old, &[]).await?, render(lab, CHART, &[]).await?);

        for (value, image) in [
            ("image.tag=v0.9.0", DEFAULT_IMAGE.to_owned()),
            ("image.tag=latest", DEFAULT_IMAGE.to_owned()),
            ("image.repository=example.com/m3db-operator", format!("example.com/{DEFAULT_IMAGE}")),
            ("image.repository=example.com/mine,image.tag=v0.1.0", "example.com/mine:v0.1.0".to_owned()),
        ] {
            let objects = render(lab, old, &["--set", value]).await?;
            assert_eq!(pod(&objects)["containers"][0]["image"], image, "with {value}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_crd_is_the_generated_one_and_is_kept() {
    scenario(async |lab| {
        let generated = std::fs::read_to_string(repository().join("crd/m3dbclusters.yaml"))?;
        let generated: Value = serde_saphyr::from_str(&generated)?;
        let objects = render(lab, CHART, &[]).await?;
        let crd = find(&objects, "kind", "CustomResourceDefinition");
        let against_pruning = json!({
            "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
            "helm.sh/resource-policy": "keep",
            "kustomize.toolkit.fluxcd.io/prune": "disabled",
        });
        assert_eq!(crd["metadata"]["annotations"], against_pruning);
        assert!(crd["spec"].get("preserveUnknownFields").is_none(), "Argo CD would never find it in sync");
        assert!(*crd == generated, "the chart's CRD differs from crd/m3dbclusters.yaml");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn values_reach_the_pod() {
    scenario(async |lab| {
        let scheduling = json!({
            "imagePullSecrets": [{"name": "registry"}],
            "nodeSelector": {"pool": "system"},
            "tolerations": [{"key": "system", "operator": "Exists"}],
            "priorityClassName": "high",
        });
        let others =
            "watchNamespace=m3,extraArgs={-debug},resources.limits.memory=1Gi,podSecurityContext.runAsUser=null";
        let objects = render(lab, CHART, &["--set-json", &scheduling.to_string(), "--set", others]).await?;
        for (field, value) in scheduling.as_object().into_iter().flatten() {
            assert_eq!(&pod(&objects)[field], value, "{field}");
        }
        assert!(pod(&objects)["securityContext"]["runAsUser"].is_null());
        let container = &pod(&objects)["containers"][0];
        assert_eq!(container["args"], json!(["--operator-name=m3db-operator", "--namespace=m3", "-debug"]));
        assert_eq!(container["resources"]["limits"]["memory"], "1Gi");

        assert!(find(&objects, "kind", "ClusterRole").is_null());
        let in_watched = items(&objects).iter().filter(|object| object["metadata"]["namespace"] == "m3");
        assert_eq!(in_watched.map(|object| text(&object["kind"])).collect::<Vec<_>>(), ["Role", "RoleBinding"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_released_one_pins_its_image_until_a_tag_is_set() {
    scenario(async |lab| {
        let (chart, pinned) = (lab.released_chart(), lab.released_image().await?);
        let copied = pinned.replace(e2e::release::REGISTRY, "example.com");
        for (values, image) in [
            ("replicas=1", &*pinned),
            ("image.repository=m3db-operator", &pinned),
            ("image.repository=quay.io/m3db/m3db-operator,image.tag=v0.14.0", &pinned),
            ("image.repository=example.com/m3db-operator", &copied),
            ("image.repository=m3db-operator,image.tag=mine", "m3db-operator:mine"),
        ] {
            let objects = render(lab, &chart, &["--set", values]).await?;
            let container = &pod(&objects)["containers"][0];
            assert_eq!(
                [&container["image"], &find(&container["env"], "name", "MOVER_IMAGE")["value"]],
                [image; 2],
                "{values}"
            );
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_mistaken_value_is_refused_by_name() {
    scenario(async |lab| {
        for (value, name) in [("replica=1", "replica"), ("replicas=two", "replicas"), ("diskUse.enabled=no", "enabled")]
        {
            let refusal = render(lab, CHART, &["--set", value]).await.expect_err(value).root_cause().to_string();
            assert!(refusal.contains("schema") && refusal.contains(name), "{refusal}");
        }
        render(lab, CHART, &["--set", "global.any=1,resources=null,image.tag=7"]).await.map(drop)
    });
}

//! Writes that the API server refuses, under a running cluster.

use e2e::prelude::*;

/// Refuses this namespace a StatefulSet whose claims have the label `tier=forbidden`.
async fn forbid_a_claim_label(lab: &Lab) -> Result<()> {
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": lab.namespace()}, "spec": spec});
    let sets =
        json!({"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["statefulsets"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": lab.namespace()}});
    let rule = "object.spec.volumeClaimTemplates.all(it, it.metadata.?labels.?tier.orValue('') != 'forbidden')";
    let policy = json!({
        "matchConstraints": {"resourceRules": [sets], "namespaceSelector": here},
        "validations": [{"expression": rule, "message": "that tier is forbidden"}],
    });
    let binding = json!({"policyName": lab.namespace(), "validationActions": ["Deny"]});
    lab.apply_object(&object("ValidatingAdmissionPolicy", policy)).await?;
    lab.apply_object(&object("ValidatingAdmissionPolicyBinding", binding)).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn a_refused_budget_stops_no_update_and_a_set_stays_if_its_successor_would_be_refused() {
    scenario(async |lab| {
        forbid_a_claim_label(lab).await?;
        lab.kubectl(&["create", "quota", "no-budgets", "--hard=count/poddisruptionbudgets.policy=0"]).await?;
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1])).await?;
        cluster.wait_notice("Drains are unguarded", true).await?;
        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE]);
        lab.kubectl(&["delete", "quota", "no-budgets"]).await?;
        cluster.annotate("try-again=1").await?;
        cluster.wait_notice("Drains are unguarded", false).await?;

        let set = async || lab.get(Kind::StatefulSet, "metrics-rep0").await;
        let (before, pods) = (set().await?, cluster.each_pod(Pod::uid).await?);
        let labelled = |tier: &str| json!({"dataDirVolumeClaimTemplate": {"metadata": {"labels": {"tier": tier}}}});
        cluster.patch(labelled("forbidden")).await?;
        cluster.wait_blocker_naming("WriteAccepted", &["metrics-rep0", "that tier is forbidden"]).await?;
        assert_eq!(set().await?["metadata"]["uid"], before["metadata"]["uid"]);
        cluster.patch(labelled("cold")).await?;
        cluster.wait_ready().await?;
        assert_eq!(set().await?["spec"]["volumeClaimTemplates"][0]["metadata"]["labels"]["tier"], "cold");
        assert_eq!(cluster.each_pod(Pod::uid).await?, pods);
        Ok(())
    });
}

//! An init container that keeps chosen pods from starting, so that a scenario need not race them.

use e2e::prelude::*;

use super::store;

/// Makes the manifest's pods obey `hold`.
pub async fn with_holds(lab: &Lab, manifest: Manifest) -> Result<Manifest> {
    hold(lab, &[]).await?;
    let script =
        r#"trap exit TERM; case " $HELD " in *" $(hostname) "*) until [ -e /tmp/go ]; do sleep 0.2; done; esac"#;
    let container = json!({
        "name": "hold",
        "image": IMAGE,
        "command": ["sh", "-c", script.replace("$(", "$$(")],
        "envFrom": [{"configMapRef": {"name": "held"}}],
    });
    Ok(manifest.spec(json!({"initContainers": [container]})))
}

/// From now on, new pods of these names wait for `release`, and no others do.
pub async fn hold(lab: &Lab, pods: &[&str]) -> Result<()> {
    store(lab, "held", json!({"HELD": pods.join(" ")})).await
}

/// Lets a pod past its init container `hold`.
pub async fn release(lab: &Lab, pod: &str) -> Result<()> {
    eventually(&format!("{pod} to pass its hold"), async || {
        // Fails both before the container runs and when it ends at once.
        lab.kubectl(&["exec", pod, "-c", "hold", "--", "touch", "/tmp/go"]).await.ok();
        let pod = lab.get(Kind::Pod, pod).await?;
        let state = &find(&pod["status"]["initContainerStatuses"], "name", "hold")["state"];
        ensure!(state["terminated"].is_object(), "it is {state}");
        Ok(())
    })
    .await
}

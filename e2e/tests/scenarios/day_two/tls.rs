//! An etcd that demands client certificates.

use std::path::{Path, PathBuf};

use e2e::prelude::*;
use e2e::{OwnEtcd, run};

use crate::faults::approve;

/// A new authority, and one certificate from it for both ends. It also trusts what `earlier` does.
async fn issue(lab: &Lab, name: &str, earlier: Option<&Path>) -> Result<PathBuf> {
    let folder = lab.state().join(format!("certificates-{}-{name}", lab.namespace()));
    std::fs::create_dir_all(&folder)?;
    let script = r#"cd "$0" && new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        $new -subj "/CN=authority $1" -keyout ca.key -out own.crt &&
        $new -subj /CN=etcd -CA own.crt -CAkey ca.key -keyout tls.key -out tls.crt -addext subjectAltName=IP:10.88.0.1 \
            -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth &&
        cat own.crt ${2:+"$2/own.crt"} >ca.crt"#;
    let earlier = earlier.map(|path| path.display().to_string()).unwrap_or_default();
    run("sh", &["-c", script, &folder.display().to_string(), name, &earlier], "").await?;
    Ok(folder)
}

async fn store(lab: &Lab, folder: &Path) -> Result<()> {
    let mut data = json!({});
    for file in ["ca.crt", "tls.crt", "tls.key"] {
        data[file] = std::fs::read_to_string(folder.join(file))?.into();
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "etcd-client"}, "stringData": data});
    lab.apply_object(&secret).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn the_nodes_and_the_operator_follow_a_rotated_certificate() {
    scenario(async |lab| {
        let (mut etcd, first) = (OwnEtcd::new(lab).await?, issue(lab, "first", None).await?);
        let second = issue(lab, "second", Some(&first)).await?;
        std::fs::copy(second.join("ca.crt"), first.join("ca.crt"))?;
        etcd.secure(first.clone()).await?;
        let spec = json!({"etcdEndpoints": [etcd.secure_url()], "etcd": {"tlsSecretName": "etcd-client"}});
        let manifest = Manifest::new("metrics").spec(spec);
        let cluster = lab.apply(&manifest).await?;
        lab.kubectl(&["annotate", "m3dbcluster/metrics", &format!("e2e/etcd={}", etcd.url())]).await?;
        cluster.wait_blocker_naming("EtcdSecretUsable", &["etcd-client, which does not exist"]).await?;
        store(lab, &first).await?;
        assert_eq!(cluster.wait_ready().await?["notices"], json!([]));
        let mut monitor = cluster.monitor().await?;

        store(lab, &second).await?;
        cluster.wait_blocker_naming("UpdateApproved", &["a rotated etcd certificate"]).await?;
        crate::plugin::expect(lab, "plan -f -", &manifest.json().to_string(), 0, &["3 pods would restart"]).await?;
        assert!(monitor.audit().await?.is_quiet());
        approve(&cluster).await?;
        cluster.wait_ready().await?;
        assert_eq!(monitor.audit().await?.went_down.len(), 3);

        // From here on only the second certificate gets in. Only the operator's own connection can write an option.
        std::fs::copy(second.join("own.crt"), second.join("ca.crt"))?;
        etcd.secure(second).await?;
        cluster.patch(json!({"runtimeOptions": {"readConsistencyLevel": "majority"}})).await?;
        cluster.resize(&[2, 1, 1]).await?;
        assert_eq!(cluster.wait_ready().await?["notices"], json!([]));
        let keys = cluster.etcd().await?.keys(&cluster.environment()).await?;
        assert!(keys.keys().any(|key| key.ends_with("read-consistency-level")), "{keys:?}");
        assert_eq!(monitor.finish().await?.changes, [crate::faults::joins("metrics-rep0-1")]);
        Ok(())
    });
}

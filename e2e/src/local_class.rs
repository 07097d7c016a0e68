//! A storage class of one scenario's own, with volumes that it has made ready on the first machine.

use anyhow::Result;
use serde_json::json;

use crate::Lab;

pub(crate) const MACHINE: &str = "node-1";

impl Lab {
    /// The class is named after the namespace, and each volume after its folder in the machine's `/var/lib/volumes`.
    pub async fn create_local_class(&self, volumes: &[String], size: &str, can_expand: bool) -> Result<()> {
        let class = self.namespace();
        let mut objects = vec![json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": class},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
            "allowVolumeExpansion": can_expand.then_some(true),
        })];
        let machine = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [MACHINE]});
        for name in volumes {
            objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
                "storageClassName": class,
                "capacity": {"storage": size},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": format!("/var/lib/volumes/{name}")},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [machine]}]}},
            }}));
        }
        self.apply_object(&json!({"apiVersion": "v1", "kind": "List", "items": objects})).await.map(drop)
    }
}

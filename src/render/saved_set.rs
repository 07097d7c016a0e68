//! Kubernetes cannot change a set's claim template, so the set is made again. Meanwhile a ConfigMap holds the new
//! one, which has the very same pod template whatever the spec says by then.

use serde_json::{Value, json};

use super::config_map::ConfigData;
use super::group::FixedSettings;
use crate::api::names;

const KEY: &str = "statefulset.json";

#[derive(Clone, Debug, PartialEq)]
pub struct SavedSet {
    /// Of the set that it takes the place of.
    pub uid: String,
    pub version: u64,
    pub object: Value,
}

impl SavedSet {
    /// `set` with other settings. `size` spells out that of `fixed`.
    pub fn stored(set: &Value, fixed: &FixedSettings, size: &str) -> ConfigData {
        let kept = ["name", "namespace", "labels", "annotations", "ownerReferences", "uid", "resourceVersion"];
        let metadata: Value = kept.into_iter().map(|field| (field, set["metadata"][field].clone())).collect();
        let mut set =
            json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": set["spec"]});
        let policy = if fixed.parallel { "Parallel" } else { "OrderedReady" };
        let details = fixed.volume.as_ref().map(|volume| &volume.details);
        let changes = json!({"metadata": {"annotations": {names::REMADE: "true", names::CLAIM_DETAILS: details}}, "spec": {"podManagementPolicy": policy}});
        json_patch::merge(&mut set, &changes);
        let claims = set.pointer_mut("/spec/volumeClaimTemplates").and_then(Value::as_array_mut).into_iter().flatten();
        for (claim, volume) in claims.filter(|it| it["metadata"]["name"] == names::DATA_VOLUME).zip(&fixed.volume) {
            *claim = volume.template(claim, size);
        }
        ConfigData { data: [(KEY, &*set.to_string())].into(), ..Default::default() }
    }

    pub fn is_of(&self, uid: &str, version: u64) -> bool {
        self.uid == uid && self.version == version
    }

    pub fn from_stored(stored: &ConfigData) -> Option<Self> {
        let mut object: Value = serde_json::from_str(stored.data.get(KEY)?).ok()?;
        let metadata = object.get_mut("metadata")?.as_object_mut()?;
        // The Go operator's owner references have it, and under OpenShift's admission it takes a right that we lack.
        let owners = metadata.get_mut("ownerReferences").and_then(Value::as_array_mut).into_iter().flatten();
        owners.filter_map(Value::as_object_mut).for_each(|owner| drop(owner.remove("blockOwnerDeletion")));
        let mut take = |field| Some(metadata.remove(field)?.as_str()?.to_owned());
        Some(Self { uid: take("uid")?, version: take("resourceVersion")?.parse().ok()?, object })
    }
}

//! A cluster as release 0.15 leaves it.

use std::sync::Arc;

use m3db_operator::api::{condition, names};
use m3db_operator::plan::view::Held;

use super::{Source, World};

impl World {
    pub fn make_as_of_0_15(&mut self) {
        let older = |revision: &str| format!("0.15 {revision}");
        for group in 0..self.sets.len() {
            self.edit_set_spec(group, |set| {
                (set.fingerprint, set.defaults, set.restarts_on_request) = (older(&set.fingerprint), 0, false);
                set.meta.marks.annotations.insert(names::FINGERPRINT, set.fingerprint.clone());
            });
            self.observe_set(group);
        }
        for seat in self.seats() {
            self.edit_pod(seat, |pod| {
                (pod.revision, pod.defaults, pod.restarts_on_request) = (older(&pod.revision), 0, false);
                let newer = [names::INDEXED_SHARDS, names::EARLIER_HOST_IDS];
                newer.iter().for_each(|key| pod.meta.marks.annotations.remove(key));
            });
        }
        self.edit_registry().namespaces.values_mut().for_each(|options| options.cold_writes_enabled = false);
        (self.etcd.owner, self.etcd.versions.epoch, self.etcd.moments) = Default::default();
        let registry: Arc<[u8]> = self.etcd.registry.to_bytes().into();
        self.touch(Source::Configs);
        for config in self.configs.iter_mut().map(Arc::make_mut) {
            if let Some(Held::Copy(Ok(copy))) = &mut config.held {
                (copy.owner, copy.versions, copy.registry) = (String::new(), Default::default(), registry.clone());
            }
        }
        self.edit_cluster(|cluster| {
            let status = cluster.status.get_or_insert_default();
            (status.started_empty, status.accepted_rules) = (false, None);
            status.conditions.retain(|it| it.r#type != condition::ANSWERS_COMPLETE);
        });
        self.is_inherited = true;
    }
}

//! The request that each action of a managed etcd or of the aggregators comes to.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Executor, certificates};
use crate::api::{StringMap, names};
use crate::clients::etcd::Member;
use crate::clients::http::Address;
use crate::clients::kubernetes::put;
use crate::clients::{Error, Result, aggregator};
use crate::plan::{EtcdCall, Kind, Target, TierAction};
use crate::render::etcd_record::{Record, Terms, lasting_meta};

impl Executor<'_> {
    pub(super) async fn write_in_tier(&self, action: &TierAction) -> Result<()> {
        let cluster = &*self.seen.snapshot.cluster;
        match action {
            TierAction::WriteSpec(target, spec) => self.edit(target, vec![put(&["spec"], spec.clone())]).await,
            TierAction::Evict { target, .. } => self.scope(Kind::Pod).evict(target).await,
            TierAction::SetInStep(target, run) => self.set_gate(target, *run).await,
            TierAction::Resign(target) => aggregator::resign(&self.clients.http, &self.aggregator(target)?).await,
            TierAction::Record { target, record, .. } => self.write_record(target.as_ref(), record).await,
            TierAction::Issue { name, target, terms } => self.issue(name, target.as_ref(), *terms).await,
            TierAction::Call { via, call } => match call {
                EtcdCall::AddLearner { member, .. } => self.member(via)?.add_learner(*member).await,
                EtcdCall::Promote { id, .. } => self.member(via)?.promote(*id).await,
                EtcdCall::Remove { id, .. } => self.member(via)?.remove(*id).await,
                EtcdCall::Reclaim => self.member(via)?.reclaim().await,
            },
            TierAction::CopyKeys { via, epoch, target, record } => {
                let (found, owner) = (self.etcd()?.all_keys().await?, format!("{} {epoch}", cluster.uid()));
                self.member(via)?.take_keys(&cluster.environment(), &found, owner).await?;
                self.write_record(Some(target), record).await
            }
            TierAction::WriteKey { key, version, value, .. } => self.etcd()?.set_option(key, *version, value).await,
            TierAction::DeleteAggregatorKeys => self.etcd()?.delete_aggregator_keys().await,
        }
    }

    fn member(&self, pod: &str) -> Result<&Member> {
        self.seen.members.get(pod).ok_or_else(|| Error::Stale(format!("{pod} does not run")))
    }

    fn aggregator(&self, target: &Target) -> Result<Address> {
        let snapshot = &self.seen.snapshot;
        let pod = snapshot.objects.aggregators.pods.iter().find(|pod| pod.meta.uid == target.uid);
        let ip = pod.and_then(|pod| pod.ip.clone()).ok_or_else(|| Error::Stale(format!("{target} does not run")))?;
        let (namespace, name) = (snapshot.cluster.namespace().into(), target.name.clone());
        Ok(Address::Pod { namespace, name, ip, port: names::port::AGGREGATOR_HTTP })
    }

    async fn set_gate(&self, target: &Target, run: Option<i32>) -> Result<()> {
        let condition = json!({
            "type": names::IN_STEP,
            "status": if run.is_some() { "True" } else { "False" },
            "message": run.map_or("m3db-operator gets no good answer from it".into(), |run| format!("{}{run}", names::IN_STEP_AT)),
            "lastTransitionTime": Timestamp::from_second(self.seen.snapshot.now).unwrap_or_default().to_string(),
        });
        let patch = json!({"status": {"conditions": [condition]}});
        self.keep(Kind::Pod, self.scope(Kind::Pod).merge_status_lists(target, patch).await)
    }

    async fn write_record(&self, target: Option<&Target>, record: &Record) -> Result<()> {
        let cluster = &self.seen.snapshot.cluster;
        match target {
            Some(target) => self.edit(target, vec![put(&["data"], json!(record.stored(cluster.name()).data))]).await,
            None => self.create(Kind::Config, record.config_map(cluster)).await,
        }
    }

    async fn issue(&self, name: &str, target: Option<&Target>, terms: Terms) -> Result<()> {
        let (cluster, now) = (&self.seen.snapshot.cluster, self.seen.snapshot.now);
        let of_members = names::etcd_record(cluster.name());
        let keys =
            if name == of_members && target.is_none() { None } else { Some(self.secret_files(&of_members).await?) };
        let files = match keys {
            Some(keys) if name != of_members => certificates::for_clients(&keys, terms, now),
            keys => certificates::for_members(cluster, keys.as_ref(), terms),
        };
        let unusable = |error| {
            Error::Refused(format!("secret/{of_members} is damaged ({error}); delete it, to get a new authority"))
        };
        let data: Value =
            files.map_err(unusable)?.iter().map(|(key, pem)| (key, BASE64_STANDARD.encode(pem))).collect();
        let annotations = json!({names::TERMS: json!(terms).to_string()});
        match target {
            Some(target) => {
                self.edit(target, vec![put(&["data"], data), put(&["metadata", "annotations"], annotations)]).await
            }
            None => {
                let metadata = lasting_meta(cluster, name, annotations);
                self.create(
                    Kind::Secret,
                    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}),
                )
                .await
            }
        }
    }

    async fn secret_files(&self, name: &str) -> Result<StringMap> {
        let secret =
            self.scope(Kind::Secret).get(name).await?.ok_or_else(|| Error::Stale(format!("secret/{name} is gone")))?;
        let text = |encoded: &Value| String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok();
        let entries = secret.data["data"].as_object().into_iter().flatten();
        Ok(entries.filter_map(|(key, encoded)| Some((key.clone(), text(encoded)?))).collect())
    }
}

//! What becomes of the writes to these tiers.

use std::sync::Arc;

use m3db_operator::api::{Tier, names};
use m3db_operator::observe::parse;
use m3db_operator::plan::view::{BudgetView, ConfigView, Held, Meta, SetView};
use m3db_operator::plan::{Action, Kind, Object, Stored, Target, TierAction};
use m3db_operator::render::aggregator;
use m3db_operator::render::etcd_record::Record;
use m3db_operator::render::metadata::{Marks, tier_labels};
use serde_json::{Value, json};

use super::Post;
use crate::manifest::{CLUSTER, Release};
use crate::world::writes::require;
use crate::world::{Failure, Source, World};

fn post(name: &str) -> Result<Post, Failure> {
    Post::named(name).ok_or(Failure::Conflict)
}

fn parsed<T: serde::de::DeserializeOwned>(manifest: &Value) -> Result<T, Failure> {
    serde_json::from_value(manifest.clone()).map_err(|error| Failure::Refused(error.to_string()))
}

fn release(spec: &Value) -> Release {
    Release::of(spec["template"]["spec"]["containers"][0]["image"].as_str().unwrap_or_default())
}

impl World {
    pub(in crate::world) fn tier_meta(&self, kind: Kind, name: &str) -> Option<&Meta> {
        let place = || self.tiers.places.get(&Post::named(name)?);
        match kind {
            Kind::Set => Some(&place()?.set.as_ref()?.0.meta),
            Kind::Pod => Some(&place()?.pod.as_ref()?.0.meta),
            Kind::Claim => Some(&place()?.claim.as_ref()?.meta),
            Kind::Secret => self.tiers.secrets.iter().map(AsRef::as_ref).find(|it| it.name == name),
            _ => None,
        }
    }

    /// `None` for an action that is none of theirs.
    pub(in crate::world) fn write_in_tiers(&mut self, action: &Action) -> Option<Result<(), Failure>> {
        match action {
            Action::Tier(action) => return Some(self.act_in_tier(action)),
            Action::Create(object @ Object::OfTier(kind, manifest)) => {
                return Some(self.create_in_tier(*kind, object.identify(CLUSTER).1, manifest));
            }
            Action::Delete { target, .. } if self.tiers.budgets.iter().any(|it| it.meta.uid == target.uid) => {
                self.touch(Source::Budgets);
                self.tiers.budgets.retain(|it| it.meta.uid != target.uid);
            }
            Action::Delete { target, .. } => self.delete_in_tier(target.kind, Post::named(&target.name)?),
            Action::Mark { target, changes, .. } => match (target.kind, Post::named(&target.name)?) {
                (Kind::Set, post) => self.edit_tier_set(post, |set| set.meta.marks.apply(changes)),
                (_, post) => self.edit_tier_pod(post, |pod| pod.meta.marks.apply(changes)),
            },
            _ => return None,
        }
        Some(Ok(()))
    }

    pub(super) fn delete_in_tier(&mut self, kind: Kind, post: Post) {
        let version = self.touch(Source::of(kind));
        match kind {
            Kind::Claim => {
                for claim in self.tiers.at(post).claim.iter_mut().map(Arc::make_mut) {
                    (claim.meta.is_deleting, claim.meta.version) = (true, version);
                }
            }
            Kind::Set => {
                self.tiers.at(post).set = None;
                self.delete_tier_pod(post);
            }
            _ => self.delete_tier_pod(post),
        }
    }

    fn create_in_tier(&mut self, kind: Kind, name: String, manifest: &Value) -> Result<(), Failure> {
        require(self.meta(kind, &name).is_none())?;
        let object = parsed(manifest)?;
        let meta = self.new_meta(Source::of(kind), name.clone(), parse::claim(&object).meta.marks);
        match kind {
            Kind::Set => {
                let set = SetView { meta, ..parse::set(&object) };
                self.tiers.at(post(&name)?).set = Some((set.into(), release(&manifest["spec"])));
            }
            Kind::Claim => {
                let mut claim = parse::claim(&object);
                claim.meta = meta;
                self.tiers.at(post(&name)?).claim = Some(claim.into());
            }
            Kind::Budget => self.tiers.budgets.push(BudgetView { meta, ..parse::budget(&object) }.into()),
            _ => self.configs.push(ConfigView { meta, ..Default::default() }.into()),
        }
        Ok(())
    }

    fn act_in_tier(&mut self, action: &TierAction) -> Result<(), Failure> {
        match action {
            TierAction::WriteSpec(target, spec) => self.write_spec(target, spec)?,
            TierAction::Evict { target, .. } => require(self.evict_from_tier(post(&target.name)?))?,
            TierAction::SetInStep(target, run) => {
                self.edit_tier_pod(post(&target.name)?, |pod| pod.gate_opened_for = *run)
            }
            TierAction::Resign(target) => self.resign(post(&target.name)?),
            TierAction::Record { target, record, .. } => self.store_record(target.is_some(), record)?,
            TierAction::Issue { name, target, terms } => {
                let earlier = self.tier_meta(Kind::Secret, name).cloned();
                let has_authority =
                    *name == names::etcd_record(CLUSTER) || self.terms(&names::etcd_record(CLUSTER)).is_some();
                require(earlier.is_some() == target.is_some() && has_authority)?;
                let marks =
                    Marks { annotations: [(names::TERMS, &*json!(terms).to_string())].into(), ..Default::default() };
                let meta = self.new_meta(Source::Configs, name.clone(), marks);
                self.tiers.secrets.retain(|it| it.name != *name);
                self.tiers.secrets.push(Meta { created: earlier.map_or(meta.created, |it| it.created), ..meta }.into());
            }
            TierAction::Call { via, call } => self.call_etcd(post(via)?, call)?,
            TierAction::CopyKeys { epoch, record, .. } => {
                self.tiers.raft.leader.ok_or(Failure::Unavailable)?;
                let uid = self.cluster.uid().to_owned();
                self.claim_keys(&uid, *epoch);
                self.store_record(true, record)?;
            }
            TierAction::WriteKey { key, version, value, .. } => {
                self.reach_etcd().and(require(self.etcd.settings.get(key).map_or(0, |it| it.version) == *version))?;
                self.touch(Source::Topology);
                self.etcd.settings.insert(key.clone(), Stored { version: version + 1, value: value.clone() });
            }
            TierAction::DeleteAggregatorKeys => {
                self.reach_etcd()?;
                self.touch(Source::Topology);
                aggregator::keys(&self.cluster.environment())
                    .iter()
                    .for_each(|key| drop(self.etcd.settings.remove(key)));
            }
        }
        Ok(())
    }

    fn write_spec(&mut self, target: &Target, spec: &Value) -> Result<(), Failure> {
        let object = parsed(&json!({"metadata": {}, "spec": spec}))?;
        if target.kind == Kind::Budget {
            let version = self.touch(Source::Budgets);
            for budget in self.tiers.budgets.iter_mut().filter(|it| it.meta.name == target.name).map(Arc::make_mut) {
                (budget.meta.version, budget.min_available) = (version, parse::budget(&object).min_available);
            }
            return Ok(());
        }
        let post = post(&target.name)?;
        self.edit_tier_set(post, |set| {
            *set = SetView { meta: set.meta.clone(), generation: set.generation + 1, ..parse::set(&object) };
        });
        self.tiers.at(post).set.iter_mut().for_each(|set| set.1 = release(spec));
        Ok(())
    }

    fn store_record(&mut self, exists: bool, record: &Record) -> Result<(), Failure> {
        let name = names::etcd_record(CLUSTER);
        require(self.meta(Kind::Config, &name).is_some() == exists)?;
        self.touch(Source::Topology);
        if record.is_moving && self.tiers.moved_at.is_none() {
            self.tiers.moved_at = Some(self.now);
        }
        let marks = Marks { labels: tier_labels(CLUSTER, Tier::Etcd), ..Default::default() };
        let meta = Meta { owner: None, ..self.new_meta(Source::Configs, name.clone(), marks) };
        let (digest, held) = (record.stored(CLUSTER).digest(), Some(Held::Etcd(Some(record.clone()))));
        self.configs.retain(|config| config.meta.name != name);
        self.configs.push(ConfigView { meta, digest, held, revision: None }.into());
        Ok(())
    }
}

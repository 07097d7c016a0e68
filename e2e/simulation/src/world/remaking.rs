//! Expanding claims, and what the operator keeps in ConfigMaps: a set that is being made again, and the topology.

use std::sync::Arc;

use m3db_operator::api::{names, quantity};
use m3db_operator::m3::namespace::Registry;
use m3db_operator::plan::view::{ConfigView, Held};
use m3db_operator::plan::{Kind, Target};
use m3db_operator::render::copy::TopologyCopy;
use m3db_operator::render::group::FixedSettings;
use m3db_operator::render::saved_set::SavedSet;

use super::writes::require;
use super::{Failure, Seat, Source, World};
use crate::manifest::CLASSES;

impl World {
    pub(super) fn expand_claim(&mut self, target: &Target, size: &str) -> Result<(), Failure> {
        let seat = Seat::of(target).ok_or(Failure::Conflict)?;
        let is_fixed =
            self.at(seat).claim.as_ref().is_some_and(|claim| claim.view.class.as_deref() == Some(CLASSES[2]));
        if is_fixed && !self.every_class_expands {
            return Err(Failure::Refused("its class does not support resize".into()));
        }
        self.edit_claim(seat, |claim| claim.requested = quantity::millis(size));
        Ok(())
    }

    pub(super) fn hold(&mut self, name: &str, exists: bool, held: Held) -> Result<(), Failure> {
        require(self.meta(Kind::Config, name).is_some() == exists)?;
        self.configs.retain(|config| config.meta.name != name);
        let meta = self.new_meta(Source::Configs, name.into(), Default::default());
        self.configs.push(ConfigView { meta, held: Some(held), ..Default::default() }.into());
        Ok(())
    }

    pub(super) fn save_set(&mut self, group: usize, fixed: &FixedSettings, size: &str) -> Result<(), Failure> {
        let mut set = self.sets[group].clone().ok_or(Failure::Conflict)?;
        let view = Arc::make_mut(&mut set.view);
        let saved = SavedSet { uid: view.meta.uid.clone(), version: view.meta.version, object: Default::default() };
        self.hold(&format!("{}{}", names::SAVED_PREFIX, view.meta.name), false, Held::Set(Some(saved)))?;
        (view.fixed, view.volume_size) = (fixed.clone(), size.into());
        view.meta.marks.annotations.insert(names::REMADE, "true");
        self.saved_sets[group] = Some(set);
        Ok(())
    }

    pub(super) fn restore_set(&mut self, group: usize) -> Result<(), Failure> {
        let mut set = self.saved_sets[group].clone().filter(|_| self.sets[group].is_none()).ok_or(Failure::Conflict)?;
        let view = Arc::make_mut(&mut set.view);
        view.meta = self.new_meta(Source::Sets, view.meta.name.clone(), view.meta.marks.clone());
        view.update_revision = None;
        self.sets[group] = Some(set);
        Ok(())
    }

    pub(super) fn restore_topology(&mut self, saved: &TopologyCopy, versions: (i64, i64)) -> Result<(), Failure> {
        require((self.etcd.version, self.etcd.versions.namespaces) == versions)?;
        let moments = self.etcd.moments.len();
        *self.edit_registry() = Registry::from_bytes(&saved.registry).map_err(|_| Failure::Conflict)?;
        self.store_placement((*saved.placement).clone());
        // A pod that is made in the last moments before it has seen no earlier etcd either.
        self.etcd.restored_at = Some(self.now - 25);
        self.claim_keys(&saved.owner, saved.versions.epoch);
        // It is one write, so no snapshot has half of it.
        self.etcd.moments.truncate(moments);
        Ok(())
    }
}

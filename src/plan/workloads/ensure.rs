//! That an object of any tier is there, is ours, or is gone.

use crate::plan::input::view::{ConfigView, Meta};
use crate::plan::output::{Action, Kind, Object, PlanBuilder, delete};
use crate::plan::state::ClusterState;
use crate::render::config_map::ConfigData;

/// Creates it if it is missing. Otherwise it is returned, for its tier to compare the parts that are ours to keep.
pub fn exists<T>(have: Option<T>, wanted: impl FnOnce() -> Object, out: &mut PlanBuilder) -> Option<T> {
    out.act_all(have.is_none().then(|| Action::Create(wanted())));
    have
}

pub fn config_exists<'a>(
    state: &ClusterState<'a>,
    name: &str,
    content: &ConfigData,
    out: &mut PlanBuilder,
) -> Option<&'a ConfigView> {
    exists(state.config(name), || Object::Config { name: name.into(), content: content.clone() }, out)
}

pub fn owned(kind: Kind, have: &Meta, out: &mut PlanBuilder) {
    out.act_all((have.owner.is_none() && !have.is_deleting).then(|| Action::Own(kind.target(have))));
}

pub fn gone(kind: Kind, have: Option<&Meta>, why: &'static str, out: &mut PlanBuilder) {
    out.act_all(have.filter(|meta| !meta.is_deleting).map(|meta| delete(kind.target(meta), why)));
}

//! Objects of ours that have lost their owner, as after `--cascade=orphan`.

use crate::plan::input::view::Meta;
use crate::plan::output::{Action, Kind, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::render::Desired;

pub fn adopt(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let objects = &state.snapshot.objects;
    let sets = objects.sets.iter().map(|set| (Kind::Set, &set.meta));
    let services = objects.services.iter().map(|service| (Kind::Service, &service.meta));
    let configs = objects.configs.iter().map(|config| (Kind::Config, &config.meta));
    let is_ours = |kind, meta: &Meta| match kind {
        Kind::Service => desired.services.iter().any(|wanted| wanted.name == meta.name),
        Kind::Config => meta.name == desired.config.copy,
        _ => state.groups.iter().any(|group| group.set_name == meta.name),
    };
    for (kind, meta) in sets.chain(services).chain(configs) {
        if meta.owner.is_none() && !meta.is_deleting && is_ours(kind, meta) {
            out.act(Action::Own(kind.target(meta)));
        }
    }
}

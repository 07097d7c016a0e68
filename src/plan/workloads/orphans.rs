//! Objects of ours that have lost their owner, as after `--cascade=orphan` or a restore by a backup tool.

use super::{config_maps, ensure};
use crate::api::names;
use crate::plan::output::{Kind, PlanBuilder};
use crate::plan::state::{ClusterState, budget, dedicated};
use crate::render::Desired;

/// A user's duplicate has our labels too, so only the names that are in use count.
pub fn adopt(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects);
    let is_needed = |name: &str| {
        let is_made_by_us =
            name.starts_with(&names::config_map(cluster.name())) && cluster.spec.own_config_map() != Some(name);
        let history = cluster.status.iter().flat_map(|status| &status.history).map(|entry| &entry.revision);
        (is_made_by_us && config_maps::is_in_use(state, desired, name))
            || desired
                .coordinators()
                .is_some_and(|it| name == names::coordinator_revision(cluster.name(), &it.own_revision))
            || history.chain([&desired.revision]).any(|revision| name == names::revision(cluster.name(), revision))
    };
    let configs = objects.configs.iter().filter(|it| it.meta.owner.is_none());
    let configs = configs.filter(|it| is_needed(&it.meta.name));
    let services =
        objects.services.iter().filter(|it| desired.services.iter().any(|wanted| wanted.name == it.meta.name));
    let children = (state.sets().map(|(_, set)| (Kind::Set, &set.meta)))
        .chain(services.map(|it| (Kind::Service, &it.meta)))
        .chain(configs.map(|it| (Kind::Config, &it.meta)))
        .chain(dedicated::deployment(state).map(|it| (Kind::Deployment, &it.meta)))
        .chain(budget::ours(state).into_iter().chain(dedicated::budget(state)).map(|it| (Kind::Budget, &it.meta)));
    children.for_each(|(kind, meta)| ensure::owned(kind, meta, out));
}

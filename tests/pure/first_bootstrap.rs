//! When the operator marks a new cluster's shards available, in place of the nodes.

use std::sync::Arc;

use m3db_operator::api::Status;
use m3db_operator::m3::placement::{Placement, ShardState};
use m3db_operator::plan::{Action, Snapshot, plan};
use serde_json::json;

use crate::settled::{etcd, running};

fn placement(snapshot: &mut Snapshot) -> &mut Placement {
    Arc::make_mut(etcd(snapshot).placement.as_mut().unwrap())
}

fn status(snapshot: &mut Snapshot) -> &mut Status {
    Arc::make_mut(&mut snapshot.cluster).status.as_mut().unwrap()
}

fn loaded() -> Snapshot {
    let mut snapshot = running(json!({}));
    let shards = placement(&mut snapshot).instances.values_mut().flat_map(|it| &mut it.shards);
    shards.for_each(|shard| shard.state = ShardState::Initializing);
    snapshot.objects.configs.retain(|config| config.held.is_none());
    status(&mut snapshot).history.clear();
    snapshot.probes.have_all_loaded = true;
    snapshot
}

fn written(snapshot: &Snapshot) -> Option<Placement> {
    plan(snapshot).actions.into_iter().find_map(|action| match action {
        Action::WritePlacement { placement, .. } => Some(placement),
        _ => None,
    })
}

#[test]
fn every_shard_becomes_available_once_every_node_has_loaded() {
    assert_eq!(written(&loaded()).as_ref(), Some(&*placement(&mut running(json!({})))));
}

#[test]
fn nothing_is_marked_for_a_node_that_may_have_data_to_fetch_or_to_keep() {
    let changes: [fn(&mut Snapshot); 7] = [
        |it| status(it).history.push(Default::default()),
        |it| status(it).started_empty = false,
        |it| Arc::make_mut(&mut it.objects.pods[0]).revision = "earlier".into(),
        |it| it.probes.have_all_loaded = false,
        |it| placement(it).instances.values_mut().next().unwrap().shards[0].state = ShardState::Available,
        |it| placement(it).instances.values_mut().next().unwrap().shards[0].source_id = "another".into(),
        |it| etcd(it).detour = Some("etcd does not answer".into()),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut snapshot = loaded();
        change(&mut snapshot);
        assert_eq!(written(&snapshot), None, "change {number}");
    }
}

//! The checks that M3 makes around a placement change.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::placement::{Instance, Placement, State};

/// The gate of every unforced change. It does not look at whether any node is alive.
pub fn check_all_available(placement: &Placement) -> Result<()> {
    let unsettled: Vec<_> = placement
        .instances
        .values()
        .filter(|instance| {
            instance.shards.is_empty() || instance.shards.iter().any(|shard| shard.state() != State::Available)
        })
        .map(|instance| instance.id.as_str())
        .collect();
    ensure!(unsettled.is_empty(), "instances do not have all shards available: [{}]", unsettled.join(", "));
    Ok(())
}

/// Before any change that M3 computes, and before a node marks a shard AVAILABLE.
pub fn check_sharded(placement: &Placement) -> Result<()> {
    ensure!(placement.is_sharded, "could not apply sharded algo on the placement");
    Ok(())
}

/// Runs before every write, forced or not.
pub fn validate(placement: &Placement) -> Result<()> {
    let mut sources = BTreeSet::new();
    for instance in placement.instances.values() {
        ensure!(!instance.endpoint.is_empty(), "instance {} does not contain valid endpoint", describe(instance));
        ensure!(
            !placement.is_sharded || !instance.shards.is_empty(),
            "instance {} contains no shard in a sharded placement",
            describe(instance)
        );
        ensure!(
            placement.is_sharded || instance.shards.is_empty(),
            "instance {} contains shards in a non-sharded placement",
            describe(instance)
        );
        for shard in &instance.shards {
            ensure!(shard.id < placement.num_shards, "invalid placement, there are unexpected shard ids on instance");
            if shard.state() == State::Initializing && !shard.source_id.is_empty() {
                let source = &shard.source_id;
                ensure!(
                    placement.state_on(source, shard.id) == Some(State::Leaving) && sources.insert((source, shard.id)),
                    "instance {} has initializing shard {} with source ID {source} but no leaving shard matches it",
                    instance.id,
                    shard.id
                );
            }
        }
    }
    if !placement.is_sharded {
        return Ok(());
    }

    let instances = || placement.instances.values();
    let leaving = instances().flat_map(|instance| instance.shards_in(State::Leaving)).count();
    ensure!(
        leaving == sources.len(),
        "invalid placement, {leaving} shards in Leaving state, not equal {} in Initializing state with source id",
        sources.len()
    );
    let replicas = placement.replica_factor as usize;
    let (total, expected) = (instances().map(Instance::load).sum::<usize>(), placement.num_shards as usize * replicas);
    ensure!(
        total == expected,
        "invalid placement, the total available shards in the placement is {total}, expecting {expected}"
    );
    for shard in 0..placement.num_shards {
        let copies = placement.copies(shard).filter(|copy| copy.1 != State::Leaving).count();
        ensure!(copies == replicas, "invalid shard count for shard {shard}: expected {replicas}, actual {copies}");
    }
    Ok(())
}

fn describe(instance: &Instance) -> String {
    let Instance { id, isolation_group, zone, weight, endpoint, hostname, port, shard_set_id, .. } = instance;
    let [initializing, available, leaving] = [State::Initializing, State::Available, State::Leaving]
        .map(|state| instance.shards_in(state).map(|id| id.to_string()).collect::<Vec<_>>().join(" "));
    let debug_port = instance.metadata.as_ref().map_or(0, |metadata| metadata.debug_port);
    format!(
        "Instance[ID={id}, IsolationGroup={isolation_group}, Zone={zone}, Weight={weight}, \
         Endpoint={endpoint}, Hostname={hostname}, Port={port}, ShardSetID={shard_set_id}, \
         Shards=[Initializing=[{initializing}], Available=[{available}], Leaving=[{leaving}]], \
         Metadata={{DebugPort:{debug_port}}}]"
    )
}

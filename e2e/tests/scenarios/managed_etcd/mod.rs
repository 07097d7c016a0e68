//! The etcd that the operator runs.

mod moving;
mod quorum;
mod upkeep;

use std::collections::BTreeSet;

use e2e::Etcd;
use e2e::prelude::*;

const MEMBERS: [&str; 3] = ["metrics-etcd0-0", "metrics-etcd1-0", "metrics-etcd2-0"];

/// The IDs of the members that vote, as etcd itself lists them.
async fn voters(cluster: &Cluster) -> Result<BTreeSet<u64>> {
    let listed = Etcd::connect_managed(cluster.lab(), cluster.name(), &[0]).await?.client().member_list().await?;
    Ok(listed.members().iter().filter(|it| !it.is_learner()).map(|it| it.id()).collect())
}

/// Waits until so many voters are new since `before`, and status and the pods have caught up with that.
async fn wait_new_voters(cluster: &Cluster, before: &BTreeSet<u64>, new: usize) -> Result<BTreeSet<u64>> {
    let now = eventually(&format!("{new} new members of etcd"), async || {
        let now = voters(cluster).await?;
        ensure!((now.len(), now.difference(before).count()) == (MEMBERS.len(), new), "{now:?} vote, after {before:?}");
        Ok(now)
    })
    .await?;
    wait_members_ready(cluster).await.map(|()| now)
}

async fn wait_members_ready(cluster: &Cluster) -> Result<()> {
    for name in MEMBERS {
        cluster.lab().wait_object(Kind::Pod, name, "to be ready", |pod| Pod(pod.clone()).is_ready()).await?;
    }
    cluster.wait_ready().await.map(drop)
}

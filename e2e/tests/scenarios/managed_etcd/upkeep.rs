//! What befalls one member at a time, with nobody's help and no failed write.

use e2e::prelude::*;
use e2e::{Etcd, now};
use etcd_client::{AlarmAction, AlarmType, Client};
use futures::future::try_join_all;

use super::{MEMBERS, voters, wait_members_ready, wait_new_voters};
use crate::faults::wait_evictable;
use crate::plugin::expect;

/// The quota of the smallest volume, and one value of the ballast that fills it.
const QUOTA: usize = 32 << 20;
const BALLAST: usize = 512 << 10;
const NEARLY_FULL: usize = 22 << 20;

/// With a new connection to each.
async fn members(cluster: &Cluster) -> Result<Vec<Client>> {
    let connect = async |member| Ok(Etcd::connect_managed(cluster.lab(), cluster.name(), &[member]).await?.client());
    try_join_all((0..3).map(connect)).await
}

async fn largest_size(members: &[Client]) -> Result<usize> {
    let statuses = try_join_all(members.iter().map(async |member| member.clone().status().await)).await?;
    Ok(statuses.iter().map(|it| it.db_size() as usize).max().unwrap_or_default())
}

async fn space_is_reclaimed(cluster: &Cluster) -> Result<()> {
    let (mut client, members) = (cluster.etcd().await?.client(), members(cluster).await?);
    // By its size, which a count of writes would overshoot on a busy machine. The operator may be the first to see it.
    let (mut before, mut size) = (0, 0);
    while (before..NEARLY_FULL).contains(&size) {
        client.put("ballast", vec![0; BALLAST], None).await?;
        (before, size) = (size, largest_size(&members).await?);
    }
    eventually("every member to shrink", async || {
        let size = largest_size(&members).await?;
        ensure!(size < NEARLY_FULL, "one has {size} bytes");
        Ok(())
    })
    .await?;
    assert!(client.alarm(AlarmAction::Get, AlarmType::None, None).await?.alarms().is_empty());
    // A burst that is quicker than the operator raises the alarm, which only a person would lift otherwise.
    for _ in 0..4 * QUOTA / BALLAST {
        if client.put("ballast", vec![0; BALLAST], None).await.is_err() {
            break;
        }
    }
    eventually("etcd to take writes", async || Ok(client.put("ballast", "", None).await.map(drop)?)).await
}

async fn image_changes(cluster: &Cluster) -> Result<()> {
    let leader = text(&cluster.wait_ready().await?["etcd"]["leader"]).to_owned();
    cluster.patch(json!({"etcd": {"image": "quay.io/coreos/etcd:next"}})).await?;
    cluster.wait_ready().await?;
    let mut pods = Vec::new();
    for name in MEMBERS {
        pods.push(cluster.pod(name).await?);
    }
    assert!(pods.iter().all(|pod| pod["spec"]["containers"][0]["image"] == "quay.io/coreos/etcd:next"));
    let last = pods.iter().max_by_key(|pod| text(&pod["metadata"]["creationTimestamp"]).to_owned());
    assert_eq!(last.map(Pod::name), Some(&*leader), "the leader did not restart last");
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn it_is_closed_to_strangers_and_mends_itself_under_writes() {
    scenario(async |lab| {
        let manifest =
            Manifest::new("metrics").with_managed_etcd().spec(json!({"etcd": {"certificateLifetime": "2m"}}));
        let cluster = lab.create(&manifest).await?;
        let first_end = cluster.wait_ready().await?["etcd"]["certificatesEnd"].as_u64().context("no end")?;
        let monitor = cluster.monitor().await?;
        for (name, machine) in MEMBERS.into_iter().zip(["node-1", "node-2", "node-3"]) {
            assert_eq!(cluster.pod(name).await?["spec"]["nodeName"], machine);
        }
        let stranger = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build()?;
        let address = e2e::host(cluster.pod(MEMBERS[0]).await?.ip());
        stranger.get(format!("http://{address}:2381/health")).send().await?.error_for_status()?;
        for url in [format!("https://{address}:2379/version"), format!("https://{address}:2380/members")] {
            assert!(stranger.get(&url).send().await.is_err(), "{url} answers without a certificate");
        }
        expect(lab, "status metrics", "", 0, &["etcd", "3/3 healthy", MEMBERS[2], "(leader)"]).await?;

        let mut ids = voters(&cluster).await?;
        wait_evictable(lab, &MEMBERS, &[]).await?;
        cluster.wait_successor(&cluster.delete_pod(MEMBERS[0]).await?).await?;
        ids = wait_new_voters(&cluster, &ids, 0).await?;

        cluster.lose_volumes([MEMBERS[1]]).await?;
        wait_evictable(lab, &[], &[MEMBERS[0], MEMBERS[2]]).await?;
        ids = wait_new_voters(&cluster, &ids, 1).await?;

        // Its claim stays, so only etcd itself can tell.
        let claim = lab.get(Kind::Claim, &format!("m3db-data-{}", MEMBERS[2])).await?;
        let (machine, number) = text(&claim["spec"]["volumeName"]).rsplit_once('-').context("not the lab's volume")?;
        let token = text(&claim["metadata"]["annotations"][key("etcd-token")]);
        let data = lab.state().join(machine).join("lib/volumes").join(number).join(token);
        std::fs::rename(&data, data.with_extension("lost"))?;
        lab.kill_container(&cluster.pod(MEMBERS[2]).await?).await?;
        ids = wait_new_voters(&cluster, &ids, 1).await?;

        image_changes(&cluster).await?;
        space_is_reclaimed(&cluster).await?;
        // These pods outlive the certificates that they started with.
        let end = cluster.wait_ready().await?["etcd"]["certificatesEnd"].as_u64().context("no end")?;
        assert!(end >= first_end);
        eventually("the certificates to end", async || (now() > end).then_some(()).context("not yet")).await?;
        largest_size(&members(&cluster).await?).await.context("a new connection to each member")?;
        wait_members_ready(&cluster).await?;
        assert_eq!(voters(&cluster).await?, ids);
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

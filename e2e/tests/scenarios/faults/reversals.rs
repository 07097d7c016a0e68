//! Changing one's mind while shards move.

use e2e::prelude::*;

use super::{A0, A1, audit_moves, joins, leaves, resize_and_upgrade, with_slow_moves};

#[test]
#[ignore = "needs the lab"]
fn a_resize_is_reversed_twice_and_then_meets_an_upgrade() {
    scenario(async |lab| {
        let cluster = lab.create(&with_slow_moves()).await?;
        let mut monitor = cluster.monitor().await?;

        cluster.resize(&[2, 1, 1]).await?;
        for (receiver, reversed) in [(A1, [1, 1, 1]), (A0, [2, 1, 1])] {
            let receiver = cluster.wait_receiving(receiver).await?;
            cluster.resize(&reversed).await?;
            assert!(cluster.is_receiving(&receiver).await?, "the move was over too soon");
        }
        cluster.wait_settled().await?;
        audit_moves(&mut monitor, A1, &[joins(A1), leaves(A1), joins(A1)]).await?;

        resize_and_upgrade(&cluster, [1, 1, 1]).await?;
        cluster.wait_settled().await?;
        let phase = monitor.finish().await?;
        assert_eq!(phase.changes, [leaves(A1)]);
        assert_eq!(phase.most_down_at_once, 1, "{:?}", phase.went_down);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        Ok(())
    });
}

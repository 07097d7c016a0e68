//! From a plan to writes. Nothing here makes a choice.

mod certificates;
pub(crate) mod events;
mod kubernetes;
mod tiers;
mod writes;

use std::time::Duration;

use futures::StreamExt;

use crate::api::Status;
use crate::clients::etcd::Etcd;
use crate::clients::{Clients, Error, Result};
use crate::observe::{Cache, Observation, parse};
use crate::plan::{Action, Backend, Kind, TURN_USABLE_SECONDS, Target};

const AT_ONCE: usize = 8;
/// After this a snapshot is too old to act on, and another process may take the turn.
const SHELF_LIFE: Duration = Duration::from_secs(TURN_USABLE_SECONDS.unsigned_abs() + 4);

pub struct Executor<'a> {
    pub clients: &'a Clients,
    pub cache: &'a Cache,
    pub seen: &'a Observation,
}

impl Executor<'_> {
    /// Writes to M3 go one at a time, since each rewrites a whole key.
    pub async fn execute(&self, actions: Vec<Action>) -> Vec<(Action, Result<()>)> {
        let (to_m3, to_kubernetes): (Vec<_>, Vec<_>) =
            actions.into_iter().partition(|action| action.traits().backend == Backend::M3);
        let attempt = |action: Action| async move {
            let outcome = self.one(&action).await;
            (action, outcome)
        };
        let all = |actions: Vec<Action>, at_once| {
            futures::stream::iter(actions).map(attempt).buffered(at_once).collect::<Vec<_>>()
        };
        let (mut outcomes, more) = futures::join!(all(to_kubernetes, AT_ONCE), all(to_m3, 1));
        outcomes.extend(more);
        outcomes
    }

    async fn one(&self, action: &Action) -> Result<()> {
        let expiry = self.seen.began + SHELF_LIFE;
        let too_old = || Err(Error::Stale("the plan has grown too old".into()));
        match tokio::time::Instant::now() < expiry {
            true => tokio::time::timeout_at(expiry, self.write(action)).await.unwrap_or_else(|_| too_old()),
            false => too_old(),
        }
    }

    fn etcd(&self) -> Result<&Etcd> {
        self.seen.etcd.as_ref().ok_or_else(|| Error::Failed("the operator cannot reach etcd".into()))
    }

    pub async fn write_status(&self, status: &Status) -> Result<()> {
        let cluster = &self.seen.snapshot.cluster;
        let before = cluster.status.clone().unwrap_or_default();
        let patch = parse::status_patch(self.seen.stored_status.as_deref(), &before, status);
        let written = self.scope(Kind::Cluster).merge_status(&Target::cluster(cluster), patch).await?;
        self.cache.learn(Kind::Cluster, &written);
        Ok(())
    }
}

//! Waiting until status can be acted on.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::api::Gate;
use crate::cli::failure::{Result, fail};
use crate::cli::progress::POLL;
use crate::cli::session::Session;
use crate::cli::verdict::Sight;
use crate::{clients, render};

pub const OPERATOR_LAG: Duration = Duration::from_secs(30);

/// A look at the cluster once status has caught up with its spec, its config and earlier requests.
pub async fn settled(session: &Session, name: &str) -> Result<Sight> {
    let began = Instant::now();
    loop {
        let sight = session.look(name).await?;
        require_unfrozen(&sight)?;
        let is_late = began.elapsed() > OPERATOR_LAG;
        let is_seen = sight.is_observed() && (!sight.is_being_steered() || sight.blocker(Gate::SpecValid).is_some());
        if is_seen && (is_late || !lags_behind_config(session, &sight).await?) {
            return Ok(sight);
        }
        if is_late {
            return fail(format!("the operator has not caught up with {name}; does it run, and watch this namespace?"));
        }
        sleep(POLL).await;
    }
}

pub fn require_valid(sight: &Sight) -> Result {
    // A mistake in a part that the nodes do not depend on leaves the spec its revision.
    sight
        .blocker(Gate::SpecValid)
        .filter(|_| sight.status().revision.is_empty())
        .map_or(Ok(()), |blocker| fail(format!("the spec is not valid: {}", blocker.message)))
}

pub fn require_unfrozen(sight: &Sight) -> Result {
    match sight.cluster.spec.frozen {
        true => fail(format!("{} is frozen; set spec.frozen to false first", sight.cluster.name())),
        false => Ok(()),
    }
}

/// An edit of a user's own ConfigMap changes no generation, so only the revision tells whether status has seen it.
pub async fn lags_behind_config(session: &Session, sight: &Sight) -> clients::Result<bool> {
    if sight.cluster.spec.own_config_map().is_none() {
        return Ok(false);
    }
    let config = session.own_config(&sight.cluster).await?;
    let revision = render::desired(&sight.cluster, config.as_ref()).map(|desired| desired.revision);
    Ok(revision.unwrap_or_default() != sight.status().revision)
}

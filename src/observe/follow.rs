//! One watch, which starts again by itself.

use std::time::Duration;

use futures::StreamExt;
use kube::api::Api;
use kube::runtime::utils::Backoff;
use kube::runtime::watcher::{self, Event};

use super::pauses;
use crate::clients::watched::Watched;

const WHILE_WITHHELD: Duration = Duration::from_secs(120);

/// Calls `handle` for ever. It hears of each failure too.
pub(super) async fn follow(
    api: Api<Watched>,
    config: watcher::Config,
    mut handle: impl FnMut(Result<Event<Watched>, &watcher::Error>),
) {
    let resource = api.resource_url().to_owned();
    let is_optional = resource.ends_with("/secrets") && config.label_selector.is_some();
    let is_for_backups = resource.ends_with("/jobs") || resource.ends_with("/m3dbbackups");
    let mut waits = pauses(Duration::from_millis(200));
    let mut events = Box::pin(watcher::watcher(api, config.page_size(100)));
    while let Some(event) = events.next().await {
        match event {
            // Each attempt begins with it, so `StreamBackoff` would never let the pauses after a failing list grow.
            Ok(Event::Init) => handle(Ok(Event::Init)),
            Ok(event) => {
                waits.reset();
                handle(Ok(event));
            }
            // The chart may withhold Secrets on purpose, and a cluster that needs one says so itself.
            Err(ref error @ watcher::Error::InitialListFailed(kube::Error::Api(ref status)))
                if status.code == 403 && is_optional =>
            {
                handle(Err(error));
                tokio::time::sleep(WHILE_WITHHELD).await;
            }
            Err(ref error @ watcher::Error::InitialListFailed(kube::Error::Api(ref status)))
                if matches!(status.code, 403 | 404) && is_for_backups =>
            {
                tracing::warn!(resource, %error, "backups need the CRD M3DBBackup, and the chart's rights");
                handle(Err(error));
                tokio::time::sleep(WHILE_WITHHELD).await;
            }
            Err(error) => {
                tracing::warn!(resource, %error, "a watch failed, and starts again");
                handle(Err(&error));
                tokio::time::sleep(waits.next().unwrap_or_default()).await;
            }
        }
    }
}

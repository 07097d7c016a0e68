//! The objects that one watch brings, each reduced to what a page needs.

use std::collections::BTreeMap;

use futures::StreamExt;
use kube::api::{Api, DynamicObject};
use kube::runtime::watcher::{self, Config, Error, Event};
use parking_lot::Mutex;

use super::feed::{Ending, Page};
use super::rights::ASK_AGAIN;
use crate::cli::failure::{Failure, Result, fail};

/// Less than a session waits for a reply, so that only a dead connection times out.
const WATCH_SECONDS: u32 = 20;

type Objects<T> = BTreeMap<String, T>;

/// `None` until it has listed. An error says why the user may not see them.
pub struct Watch<T>(Mutex<Option<Result<Objects<T>, String>>>);

pub fn key(object: &DynamicObject) -> String {
    let [namespace, name] =
        [&object.metadata.namespace, &object.metadata.name].map(|it| it.as_deref().unwrap_or_default());
    format!("{namespace}/{name}")
}

impl<T: Clone> Watch<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn by_key(&self) -> Option<Result<Objects<T>, String>> {
        self.0.lock().clone()
    }

    pub fn all(&self) -> Option<Result<Vec<T>, String>> {
        Some(self.by_key()?.map(|objects| objects.into_values().collect()))
    }

    /// `read` leaves out what is of no interest.
    pub async fn run(
        &self,
        (api, config): (Api<DynamicObject>, Config),
        page: &Page,
        read: impl Fn(&DynamicObject) -> Option<T>,
    ) -> Ending {
        let start = || watcher::watcher(api.clone(), config.clone().timeout(WATCH_SECONDS)).boxed();
        let mut events = start();
        let mut listing = Objects::new();
        while let Some(event) = events.next().await {
            let has_changed = match event {
                Ok(Event::Init) => {
                    listing.clear();
                    false
                }
                Ok(Event::InitApply(object)) => {
                    listing.extend(read(&object).map(|it| (key(&object), it)));
                    false
                }
                Ok(Event::InitDone) => {
                    *self.0.lock() = Some(Ok(std::mem::take(&mut listing)));
                    true
                }
                Ok(Event::Apply(object)) => self.put(&object, read(&object)),
                Ok(Event::Delete(object)) => self.put(&object, None),
                // Its version has expired, and it lists again by itself.
                Err(Error::WatchError(status)) if status.code == 410 => false,
                Err(Error::InitialListFailed(error) | Error::WatchStartFailed(error) | Error::WatchFailed(error)) => {
                    self.withhold(error, page).await?;
                    events = start();
                    false
                }
                Err(Error::WatchError(status)) => return Err(Failure::of_watch(kube::Error::Api(status))),
                Err(error) => return Err(error.into()),
            };
            if has_changed {
                page.changed.notify_one();
            }
        }
        fail("the API server: it has ended a watch")
    }

    /// Returns whether that is of interest.
    fn put(&self, object: &DynamicObject, now: Option<T>) -> bool {
        let Some(Ok(objects)) = &mut *self.0.lock() else { return false };
        let is_of_interest = objects.remove(&key(object)).is_some() || now.is_some();
        objects.extend(now.map(|it| (key(object), it)));
        is_of_interest
    }

    /// The rest of a page goes on without what the user may not see. Returns when it is time to ask again.
    async fn withhold(&self, error: kube::Error, page: &Page) -> Result {
        if !matches!(&error, kube::Error::Api(status) if matches!(status.code, 403 | 404)) {
            return Err(Failure::of_watch(error));
        }
        *self.0.lock() = Some(Err(Failure::from(error).message));
        page.changed.notify_one();
        tokio::time::sleep(ASK_AGAIN).await;
        Ok(())
    }
}

//! A ConfigMap or a Secret that a spec names. It has none of our labels, so it gets a watch of its own, by name.

use std::sync::Arc;

use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use tokio::sync::{Notify, watch};

use super::{Task, spawn};
use crate::clients::Result;
use crate::clients::kubernetes::Scope;
use crate::clients::watched::Watched;

pub(super) struct Named<T> {
    parse: fn(&DynamicObject) -> T,
    watched: Option<Followed<T>>,
}

struct Followed<T> {
    name: String,
    /// `None` until it has been listed.
    content: watch::Receiver<Option<Option<T>>>,
    _task: Task,
}

impl<T: Clone + Send + Sync + 'static> Named<T> {
    pub fn new(parse: fn(&DynamicObject) -> T) -> Self {
        Self { parse, watched: None }
    }

    /// `None` if there is no name, or no such object.
    pub async fn read(
        &mut self,
        scope: Scope<'_>,
        name: Option<&str>,
        is_live: bool,
        wake: &Arc<Notify>,
    ) -> Result<Option<T>> {
        let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
        let Some(name) = name.filter(is_name) else {
            self.watched = None;
            return Ok(None);
        };
        let watched = self.watched.take().filter(|watched| watched.name == name);
        let watched = watched.unwrap_or_else(|| self.watch(scope.for_watching(), name, wake.clone()));
        let cached = self.watched.insert(watched).content.borrow().clone().filter(|_| !is_live);
        match cached {
            Some(content) => Ok(content),
            None => Ok(scope.get(name).await?.as_ref().map(self.parse)),
        }
    }

    fn watch(&self, api: kube::Api<Watched>, name: &str, wake: Arc<Notify>) -> Followed<T> {
        let (sender, content) = watch::channel(None);
        let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
        let (mut latest, parse) = (None, self.parse);
        let task = spawn(super::follow::follow(api, config, move |event| {
            match event {
                Ok(Event::Init) => return latest = None,
                Ok(Event::InitApply(object) | Event::Apply(object)) => latest = Some(parse(&object.0)),
                Ok(Event::Delete(_)) => latest = None,
                Ok(Event::InitDone) => {}
                Err(_) => return,
            }
            sender.send_replace(Some(latest.clone()));
            wake.notify_one();
        }));
        Followed { name: name.into(), content, _task: task }
    }
}

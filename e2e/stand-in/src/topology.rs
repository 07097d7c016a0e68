//! The last values seen in etcd. They outlive an outage, and the deletion of their keys.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use prost::{DecodeError, Message};
use tokio::{sync::watch, time::sleep};

use crate::{
    kv::{self, Entry, Kv},
    model::{consistency::Level, namespace::Registry, placement::Placement},
};

#[derive(Clone, Default)]
pub struct View {
    pub placement: Option<Arc<Placement>>,
    pub placement_revision: i64,
    pub registry: Arc<Registry>,
    pub bootstrap_level: Level,
}

pub type Topology = watch::Receiver<View>;

type Apply<T> = fn(&mut T, &Entry) -> Result<(), DecodeError>;

/// Reads each key once, which must succeed, and then follows it for ever.
pub async fn watch(kv: &Arc<dyn Kv>, env: &str) -> Result<Topology> {
    let (sender, topology) = watch::channel(View::default());
    let keys: [(String, Apply<View>); 3] = [
        (kv::placement_key(env), apply_placement),
        (kv::registry_key(env), apply_registry),
        (kv::bootstrap_level_key(env), apply_bootstrap_level),
    ];
    for (key, apply) in keys {
        follow(kv, key, sender.clone(), apply).await?;
    }
    Ok(topology)
}

/// Likewise, for one key. It has the default value until it is first written.
pub async fn latest<T: Message + Default + 'static>(kv: &Arc<dyn Kv>, key: String) -> Result<watch::Receiver<T>> {
    let (sender, receiver) = watch::channel(T::default());
    follow(kv, key, sender, |value, entry| T::decode(&*entry.value).map(|it| *value = it)).await?;
    Ok(receiver)
}

async fn follow<T>(kv: &Arc<dyn Kv>, key: String, sender: watch::Sender<T>, apply: Apply<T>) -> Result<()>
where
    T: Send + Sync + 'static,
{
    let first = kv.get(&key).await?;
    let (kv, name) = (kv.clone(), key.clone());
    let publish = move |entry: Entry| {
        sender.send_modify(|view| {
            if let Err(error) = apply(view, &entry) {
                eprintln!("ignoring version {} of {name}: {error}", entry.version);
            }
        });
        entry.revision
    };
    let mut revision = first.map_or(0, &publish);
    tokio::spawn(async move {
        loop {
            match kv.newer_than(&key, revision).await {
                Ok(entry) => revision = publish(entry),
                Err(error) => {
                    eprintln!("watching {key}: {error}");
                    sleep(Duration::from_millis(500)).await;
                }
            }
        }
    });
    Ok(())
}

fn apply_placement(view: &mut View, entry: &Entry) -> Result<(), DecodeError> {
    view.placement = Some(Arc::new(Placement::from_bytes(&entry.value)?));
    view.placement_revision = entry.revision;
    Ok(())
}

fn apply_registry(view: &mut View, entry: &Entry) -> Result<(), DecodeError> {
    view.registry = Arc::new(Registry::decode(entry.value.as_slice())?);
    Ok(())
}

fn apply_bootstrap_level(view: &mut View, entry: &Entry) -> Result<(), DecodeError> {
    // prost reads a `String` as a message with the text in field 1, which is M3's StringProto.
    let name = String::decode(entry.value.as_slice())?;
    view.bootstrap_level = Level::parse(&name).unwrap_or(view.bootstrap_level);
    Ok(())
}

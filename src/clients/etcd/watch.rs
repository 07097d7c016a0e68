//! Watches, of which several clusters share a stream. Its buffers would otherwise be a quarter of a cluster's memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use etcd_client::{Client, WatchRequestSender, WatchResponseStream};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::reply::{LONGEST_REPLY, failed};
use crate::clients::error::{Error, Result};

/// No watch is ever cancelled, since a proxy of etcd does not say which has which ID. They end with their stream.
const LISTENERS_PER_STREAM: usize = 32;

/// The stream that the next listener joins.
#[derive(Default)]
pub(super) struct Streams(tokio::sync::Mutex<Weak<Stream>>);

struct Stream {
    requests: tokio::sync::Mutex<WatchRequestSender>,
    requested: AtomicUsize,
    /// How many watches have taken effect, or why the stream has ended.
    created: watch::Receiver<Result<usize>>,
    listeners: Arc<Listeners>,
    _reader: AbortOnDropHandle<()>,
}

type Listeners = Mutex<Vec<Weak<Listener>>>;

struct Listener {
    keys: Vec<String>,
    changed: Notify,
}

pub struct Changes {
    stream: Arc<Stream>,
    listener: Arc<Listener>,
}

impl Streams {
    /// Returns once the watches have taken effect. They ask for no history, so a compaction cannot leave them behind.
    pub async fn watch(&self, client: &Client, endpoint: &str, keys: Vec<String>) -> Result<Changes> {
        let listener = Arc::new(Listener { keys, changed: Notify::new() });
        let mut keys = listener.keys.iter().map(String::as_str);
        let mut latest = self.0.lock().await;
        let stream = match latest.upgrade().filter(|stream| stream.has_room()) {
            Some(stream) => stream,
            None => Stream::open(client, endpoint, keys.next().unwrap_or_default()).await?,
        };
        stream.listeners.lock().push(Arc::downgrade(&listener));
        *latest = Arc::downgrade(&stream);
        drop(latest);
        for key in keys {
            // Counted under the lock, or another listener could take this watch's answer for its own.
            let mut requests = stream.requests.lock().await;
            requests.watch(key, None).await.map_err(|error| failed(endpoint, &error))?;
            stream.requested.fetch_add(1, Ordering::Relaxed);
        }
        stream.wait_for(|created| created >= stream.requested.load(Ordering::Relaxed)).await?;
        Ok(Changes { stream, listener })
    }
}

impl Stream {
    async fn open(client: &Client, endpoint: &str, first_key: &str) -> Result<Arc<Self>> {
        let stream = client.watch_client().max_decoding_message_size(LONGEST_REPLY).watch(first_key, None).await;
        let (requests, responses) = stream.map_err(|error| failed(endpoint, &error))?.split();
        let (listeners, (count, created)) = (Arc::<Listeners>::default(), watch::channel(Ok(0)));
        let reader = AbortOnDropHandle::new(tokio::spawn(read(responses, listeners.clone(), count, endpoint.into())));
        Ok(Arc::new(Self { requests: requests.into(), requested: 1.into(), created, listeners, _reader: reader }))
    }

    fn has_room(&self) -> bool {
        self.created.borrow().is_ok() && self.listeners.lock().len() < LISTENERS_PER_STREAM
    }

    async fn wait_for(&self, is_enough: impl Fn(usize) -> bool) -> Result<()> {
        let mut created = self.created.clone();
        let outcome = created.wait_for(|it| it.as_ref().map_or(true, |count| is_enough(*count))).await;
        outcome.map_err(|_| Error::Failed("the watch has ended".into()))?.clone().map(drop)
    }
}

async fn read(
    mut responses: WatchResponseStream,
    listeners: Arc<Listeners>,
    created: watch::Sender<Result<usize>>,
    endpoint: String,
) {
    let failure = loop {
        match responses.message().await {
            // Also one that is refused. Its key cannot be read either, which fails its own cluster and no other.
            Ok(Some(response)) if response.created() => {
                created.send_modify(|count| count.iter_mut().for_each(|count| *count += 1));
            }
            Ok(Some(response)) if !response.canceled() => {
                let changed = || response.events().iter().filter_map(|event| Some(event.kv()?.key()));
                for listener in listeners.lock().iter().filter_map(Weak::upgrade) {
                    if changed().any(|key| listener.keys.iter().any(|own| own.as_bytes() == key)) {
                        listener.changed.notify_one();
                    }
                }
            }
            Ok(_) => break Error::Failed(format!("etcd at {endpoint} ended the watch")),
            Err(error) => break failed(&endpoint, &error),
        }
    };
    created.send_modify(|count| *count = Err(failure));
}

impl Changes {
    /// Returns when a key may have changed.
    pub async fn next(&self) -> Result<()> {
        tokio::select! {
            () = self.listener.changed.notified() => Ok(()),
            failure = self.stream.wait_for(|_| false) => failure,
        }
    }
}

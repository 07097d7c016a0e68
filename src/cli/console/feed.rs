//! Keeping a page current with server-sent events. A feed ends at any trouble, and the page asks for a new one, which
//! lists everything again. So nothing that was missed during an outage stays missed.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures::stream;
use kube::api::{Api, DynamicObject, ListParams};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, timeout};

use crate::cli::failure::{Failure, Result, fail};

const BETWEEN_FRAMES: Duration = Duration::from_millis(150);
const LONGEST_STILL: Duration = Duration::from_secs(5);
const PULSE: Duration = Duration::from_secs(3);
const SLOWEST_PULSE: Duration = Duration::from_secs(6);

/// The parts of a page, by name. Only those that have changed are sent, and null for one that has gone.
pub type Frame = BTreeMap<String, Arc<Value>>;

/// What a feed comes to, since it never succeeds.
pub type Ending = Result<Infallible>;

pub struct Page {
    events: mpsc::Sender<Event>,
    pub changed: Notify,
}

/// The feed lasts until it fails or the page has gone.
pub fn respond<F: Future<Output = Ending> + Send + 'static>(follow: impl FnOnce(Page) -> F) -> Response {
    let (events, mut sent) = mpsc::channel(1);
    let following = follow(Page { events: events.clone(), changed: Notify::new() });
    tokio::spawn(async move {
        tokio::select! {
            Err(failure) = following => {
                let trouble = json!({"message": failure.message, "isOutage": failure.is_outage()});
                let _page_has_gone = events.send(event("trouble", &trouble)).await;
            }
            () = events.closed() => {}
        }
    });
    Sse::new(stream::poll_fn(move |context| sent.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>))))
        .into_response()
}

fn event(name: &str, data: &Value) -> Event {
    Event::default().event(name).data(data.to_string())
}

impl Page {
    /// `draw` gives nothing until all has been listed.
    pub async fn show(&self, draw: impl Fn() -> Result<Option<Frame>>) -> Ending {
        let mut shown: Option<Frame> = None;
        loop {
            if let Some(frame) = draw()? {
                let (name, earlier) = shown.take().map_or(("whole", Frame::new()), |it| ("changes", it));
                let gone = earlier.keys().filter(|key| !frame.contains_key(*key)).map(|key| (key, &Value::Null));
                let new = frame.iter().filter(|(key, part)| earlier.get(*key) != Some(part));
                let changes: BTreeMap<_, _> = new.map(|(key, part)| (key, &**part)).chain(gone).collect();
                // Even if there are none: the page takes silence for a console or a tunnel that hangs.
                self.events.send(event(name, &json!(changes))).await?;
                shown = Some(frame);
                sleep(BETWEEN_FRAMES).await;
            }
            let _is_due_anyway = timeout(LONGEST_STILL, self.changed.notified()).await;
        }
    }
}

/// A watch on a network that drops everything is only silent, like one with nothing to report.
pub async fn feel_pulse(api: Api<DynamicObject>) -> Ending {
    loop {
        sleep(PULSE).await;
        match timeout(SLOWEST_PULSE, api.list_metadata(&ListParams::default().limit(1))).await {
            Ok(Ok(_)) => {}
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => {}
            Ok(Err(error)) => return Err(Failure::of_watch(error)),
            Err(_) => return fail(format!("the API server: no answer in {} seconds", SLOWEST_PULSE.as_secs())),
        }
    }
}

//! The client against an API server that asks it to slow down.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use m3db_operator::clients::install_tls_provider;
use m3db_operator::clients::kubernetes::Kubernetes;
use m3db_operator::plan::Kind;
use parking_lot::Mutex;

const ASKED_TO_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Server {
    /// The calls that have been turned away and have not come back, and when.
    waiting: BTreeMap<String, Instant>,
    most_waiting: usize,
    waits: Vec<Duration>,
}

impl Server {
    /// Turns each call away once.
    fn answer(&mut self, name: String) -> StatusCode {
        if let Some(since) = self.waiting.remove(&name) {
            self.waits.push(since.elapsed());
            return StatusCode::OK;
        }
        self.waiting.insert(name, Instant::now());
        self.most_waiting = self.most_waiting.max(self.waiting.len());
        StatusCode::TOO_MANY_REQUESTS
    }
}

#[tokio::test]
async fn a_call_that_is_turned_away_waits_as_told_and_makes_no_room_for_another() {
    install_tls_provider();
    let server = Arc::new(Mutex::new(Server::default()));
    let state = server.clone();
    let answer = async move |Path(name)| (state.lock().answer(name), [("Retry-After", "1")], r#"{"metadata": {}}"#);
    let routes = Router::new().route("/api/v1/namespaces/test/pods/{name}", get(answer));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());

    let kubernetes = Kubernetes::new(config.try_into().unwrap());
    let read = async |number: usize| kubernetes.scope(Kind::Pod, Some("test")).get(&format!("p{number}")).await;
    let pods = futures::future::try_join_all((0..30).map(read)).await.unwrap();

    let server = server.lock();
    assert!(pods.iter().all(Option::is_some));
    assert!(server.most_waiting <= 16, "{} calls were under way at once", server.most_waiting);
    assert_eq!(server.waits.iter().filter(|wait| **wait >= ASKED_TO_WAIT).count(), 30);
}

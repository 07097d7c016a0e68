//! Over HTTP on loopback: stores that misbehave, and scratch nodes that answer wrongly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::Router;
use axum::http::{StatusCode, Uri};
use m3db_operator::api::{Problem, ProblemKind, Store};
use m3db_operator::bucket::{self, catalog};
use m3db_operator::render::mover::{Source, Work};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::block_on;
use crate::site::Site;

const KEY: &str = "planted-key-id";

async fn serve(routes: Router) -> String {
    m3db_operator::clients::install_tls_provider();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await });
    url
}

fn login(more: &[(&str, &str)]) -> BTreeMap<String, String> {
    let usual = [
        ("AWS_ACCESS_KEY_ID", "planted-key-id\n"),
        ("AWS_SECRET_ACCESS_KEY", "planted-secret"),
        ("AWS_TIMEOUT", "200ms"),
    ];
    usual.iter().chain(more).map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

async fn put(routes: Router, variables: BTreeMap<String, String>) -> Result<(), Problem> {
    let store = Store {
        destination: "s3://backups/metrics".into(),
        endpoint: serve(routes).await,
        secret_name: "login".into(),
        ..Default::default()
    };
    bucket::open(&store, variables)?.put("key", "content".into()).await
}

#[test]
fn a_store_that_refuses_fills_throttles_or_hangs_gets_a_message_without_the_key() {
    let answering = |status: u16, code: &'static str| {
        let body = format!("<Error><Code>{code}</Code><Message>Not for {KEY}.</Message></Error>");
        Router::new().fallback(async move || (StatusCode::from_u16(status).unwrap(), body))
    };
    let cases = [
        (
            answering(403, "InvalidAccessKeyId"),
            ProblemKind::Refused,
            "refuses the credentials (InvalidAccessKeyId: Not for ***)",
        ),
        (answering(404, "NoSuchBucket"), ProblemKind::Refused, "the bucket of s3://backups/metrics does not exist"),
        (answering(507, "XMinioStorageFull"), ProblemKind::Refused, "is full"),
        (answering(400, "XMinioAdminBucketQuotaExceeded"), ProblemKind::Refused, "is full"),
        (answering(503, "SlowDown"), ProblemKind::Passing, "keeps asking for fewer requests"),
        (Router::new().fallback(std::future::pending::<()>), ProblemKind::Passing, "timed out"),
    ];
    block_on(futures::future::join_all(cases.map(async |(routes, kind, words)| {
        let problem = put(routes, login(&[])).await.unwrap_err();
        assert!(
            problem.kind == kind && problem.message.contains(words) && !problem.message.contains("planted"),
            "{problem:?}"
        );
    })));
}

#[test]
fn a_store_that_throttles_for_a_while_is_waited_for() {
    let calls = Arc::new(AtomicU32::new(0));
    let answer = async move || match calls.fetch_add(1, Ordering::Relaxed) {
        ..2 => (StatusCode::SERVICE_UNAVAILABLE, [("ETag", "1")]),
        _ => (StatusCode::OK, [("ETag", "1")]),
    };
    assert_eq!(block_on(put(Router::new().fallback(answer), login(&[("AWS_TIMEOUT", "10s")]))), Ok(()));
}

#[test]
fn a_secret_that_is_no_login_is_refused_before_any_request() {
    let refusal = |more| block_on(put(Router::new(), login(more))).unwrap_err().message;
    assert_eq!(refusal(&[("AWS_SECRET_ACCESS_KEY", "")]), "secret/login has no key AWS_SECRET_ACCESS_KEY");
    assert!(refusal(&[("AWS_SESSION_TOKEN", "two\nlines")]).starts_with("AWS_SESSION_TOKEN has a line break"));
}

/// A node with one series: its values, and whether the index has it.
async fn node(values: Arc<Mutex<(Vec<f64>, bool)>>) -> String {
    let answer = async move |uri: Uri, body: String| {
        let (asked, (values, is_indexed)) =
            (serde_json::from_str::<Value>(&body).unwrap_or_default(), values.lock().clone());
        let points = values.iter().map(|value| json!({"timestamp": asked["rangeStart"], "value": value}));
        let series = Vec::from_iter(is_indexed.then(|| json!({"id": "up", "tags": [{"name": "job", "value": "api"}]})));
        match uri.path() {
            "/health" => json!({"bootstrapped": true}),
            "/query" => json!({"results": series, "exhaustive": true}),
            _ => json!({"datapoints": points.collect::<Value>()}),
        }
        .to_string()
    };
    serve(Router::new().fallback(answer)).await
}

#[test]
fn a_node_that_answers_otherwise_than_the_live_one_did_fails_a_verification_and_a_restore() {
    block_on(async {
        let (site, answers) = (Site::with_points(), Arc::new(Mutex::new((vec![1.0, 2.0], true))));
        let (url, mut namespaces) = (node(answers.clone()).await, crate::site::namespaces());
        namespaces.values_mut().for_each(|it| (it.index_block_size, it.has_cold_writes) = (Some(it.block_size), true));
        site.prepare("one", false, false).await.unwrap();
        let (mut nodes, _) = site.copy("one").await.unwrap();
        let source = Source { url: Some(url.clone()), namespaces: namespaces.clone(), ..site.source(3) };
        nodes[3].part = site.work("one", Work::Copy(source)).await.unwrap().name;
        site.commit("one", nodes).await.unwrap();

        let mut target = crate::site::target("/".as_ref(), 1, &[1]);
        target.namespaces = namespaces;
        for (given, verifies, restores) in [
            ((vec![1.0, 2.0], true), true, true),
            ((vec![1.0], true), false, false),
            ((vec![1.0, 2.5], true), false, false),
            ((vec![1.0, 2.0, 3.0], true), false, true),
            ((vec![1.0, 2.0], false), true, false),
        ] {
            *answers.lock() = given.clone();
            let compared = site.work("one", Work::Compare { position: 3, url: url.clone() }).await;
            let checked = site.work("one", Work::Check(target.clone(), url.clone())).await;
            let is_verified = catalog::list(&site.bucket).await.unwrap()[0].is_verified();
            assert_eq!(
                (compared.is_ok(), is_verified, checked.is_ok()),
                (verifies, verifies, restores),
                "{given:?} {checked:?}"
            );
        }
    });
}

#[test]
fn a_backup_of_a_node_that_refused_every_query_is_neither_verified_nor_damaged() {
    block_on(async {
        let refusal = async || r#"{"bootstrapped": true, "error": {"message": "server is overloaded"}}"#;
        let (site, url, mut namespaces) =
            (Site::with_points(), serve(Router::new().fallback(refusal)).await, crate::site::namespaces());
        namespaces.values_mut().for_each(|it| it.index_block_size = Some(it.block_size));
        site.prepare("one", false, false).await.unwrap();
        let (mut nodes, _) = site.copy("one").await.unwrap();
        let source = Source { url: Some(url.clone()), namespaces, ..site.source(3) };
        nodes[3].part = site.work("one", Work::Copy(source)).await.unwrap().name;
        site.commit("one", nodes).await.unwrap();
        let problem = site.work("one", Work::Compare { position: 3, url }).await.unwrap_err();
        assert!(problem.kind == ProblemKind::Refused && problem.message.contains("overloaded"), "{problem:?}");
        assert_eq!(catalog::list(&site.bucket).await.unwrap()[0].verdict, None);
    });
}

#[test]
fn an_endpoint_never_gets_an_azure_identity_in_place_of_a_missing_key() {
    let (destination, endpoint) = ("az://backups/metrics".into(), "https://127.0.0.1:1".into());
    let store = Store { destination, endpoint, secret_name: "login".into(), ..Default::default() };
    let refusal = bucket::open(&store, [("AZURE_STORAGE_ACCOUNT_NAME".into(), "account".into())].into()).err();
    assert_eq!(refusal.unwrap().message, "secret/login has no key AZURE_STORAGE_ACCOUNT_KEY");
}

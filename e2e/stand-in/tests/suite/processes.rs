//! The binary itself, on real etcd.

use std::{env, fs, net::TcpListener, path::Path, process::Stdio};

use serde_json::json;
use stand_in::model::series::now;
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    process::{Child, Command},
};

use crate::support::*;

/// On a loopback address of this test run's own, so that the port stays free while its owner restarts.
fn free_address(host: u8) -> String {
    let [_, _, high, low] = std::process::id().to_be_bytes();
    let listener = TcpListener::bind(format!("127.{}.{low}.{host}:0", high | 128)).unwrap();
    listener.local_addr().unwrap().to_string()
}

fn start_etcd(dir: &Path, client: &str, peer: &str) -> Child {
    let tools = env::var("LAB_TOOLS").unwrap_or_else(|_| "/var/tmp/m3-lab-tools".to_owned());
    Command::new("etcd")
        .env("PATH", format!("{}:{tools}/bin", env::var("PATH").unwrap()))
        .arg(format!("--data-dir={}/etcd", dir.display()))
        .arg(format!("--listen-client-urls=http://{client}"))
        .arg(format!("--advertise-client-urls=http://{client}"))
        .arg(format!("--listen-peer-urls=http://{peer}"))
        .arg(format!("--initial-advertise-peer-urls=http://{peer}"))
        .arg(format!("--initial-cluster=default=http://{peer}"))
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("etcd must be on PATH or in $LAB_TOOLS/bin")
}

fn start(dir: &Path, name: &str, config: serde_json::Value) -> Child {
    let path = dir.join(format!("{name}.yml"));
    fs::write(&path, config.to_string()).unwrap();
    Command::new(env!("CARGO_BIN_EXE_stand-in"))
        .arg("-f")
        .arg(path)
        .env("STAND_IN_MARK_DELAY_MS", "300")
        // As in a BusyBox image, there are no certificates.
        .envs([("SSL_CERT_FILE", dir.join("none")), ("SSL_CERT_DIR", dir.join("none"))])
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

fn discovery(etcd: &str) -> serde_json::Value {
    let clusters = json!([{"zone": "embedded", "endpoints": [format!("http://{etcd}")]}]);
    json!({"config": {"service": {"env": "default_env", "zone": "embedded", "etcdClusters": clusters}}})
}

struct Process {
    child: Child,
    endpoint: String,
    http: String,
    debug: String,
}

async fn start_node(dir: &Path, etcd: &str, id: &str, host: u8) -> Process {
    let [endpoint, http, debug] = [host, host + 100, host + 200].map(free_address);
    let db = json!({
        "hostID": {"resolver": "config", "value": id},
        "listenAddress": endpoint,
        "httpNodeListenAddress": http,
        "debugListenAddress": debug,
        "filesystem": {"filePathPrefix": dir.join(id)},
        "discovery": discovery(etcd),
    });
    let child = start(dir, id, json!({"db": db}));
    until("the node answers", async || get(&http, "/health").await.0 == 200).await;
    Process { child, endpoint, http, debug }
}

#[tokio::test]
async fn a_cluster_lives_through_moves_and_an_etcd_outage() {
    let dir = TempDir::new().unwrap();
    let dir = dir.path();
    let [etcd, etcd_peer, api, carbon] = [1, 2, 3, 4].map(free_address);
    let mut server = start_etcd(dir, &etcd, &etcd_peer);
    until("etcd answers", async || get(&etcd, "/health").await.0 == 200).await;
    let ingester = json!({"ingester": {"listenAddress": carbon}});
    let _coordinator = start(
        dir,
        "coordinator",
        json!({"listenAddress": api, "carbon": ingester, "clusters": [{"client": discovery(&etcd)}]}),
    );
    until("the coordinator answers", async || get(&api, "/health").await.0 == 200).await;
    let a0 = start_node(dir, &etcd, "a0", 10).await;
    let b0 = start_node(dir, &etcd, "b0", 11).await;
    let b1 = start_node(dir, &etcd, "b1", 12).await;
    let mut c0 = start_node(dir, &etcd, "c0", 13).await;
    let members = [("a0", &a0), ("b0", &b0), ("c0", &c0)];
    create_cluster(&api, with_cold_writes(), members.map(|(id, node)| instance(id, &node.endpoint)).into()).await;

    server.kill().await.unwrap();
    assert_eq!(write(&api, 1).await, 200);
    for (node, namespace, said) in [
        (&a0, "default", "datapoints"),
        (&b1, "default", "not responsible for shard"),
        (&a0, "other", "unknown namespace: other"),
    ] {
        let probe = json!({"nameSpace": namespace, "id": "0", "rangeStart": 0, "rangeEnd": 1});
        let ask = async || post(&node.http, "/fetch", probe.clone()).await.1.to_string();
        assert!(ask().await.contains(said), "{}", ask().await);
    }
    let metrics = get(&a0.debug, "/metrics").await.1;
    assert!(metrics.as_str().unwrap().contains(r#"database_status_active_series{namespace="default"}"#), "{metrics}");
    let _server = start_etcd(dir, &etcd, &etcd_peer);
    until("etcd is back", async || get(&etcd, "/health").await.0 == 200).await;
    let mut client = etcd_client::Client::connect([&etcd], None).await.unwrap();
    assert_eq!(client.get("_kv/default_env//namespaces", None).await.unwrap().count(), 1);
    let revision = client.put("unrelated", "", None).await.unwrap().header().unwrap().revision();
    client.compact(revision, None).await.unwrap();

    let mut written = 2;
    let mut write_until_bootstrapped = async |receiver: &Process| {
        let moved = async || {
            assert_eq!(write(&api, written).await, 200);
            written += 1;
            !get(&api, PLACEMENT).await.1.to_string().contains("INITIALIZING")
        };
        until("the move ends", moved).await;
        until_bootstrapped(&receiver.http).await;
        // A coordinator that lags one move behind is harmless; two, in two groups, would not be.
        let all = json!({"method": "GET", "path": "/api/v1/query_range?query=x&start=0&end=1&step=1", "headers": {"M3-Read-Consistency-Level": "all"}});
        until("the coordinator has seen it", async || send(&api, &all).await.0 == 200).await;
        written
    };
    post_ok(&api, PLACEMENT, json!({"instances": [instance("b1", &b1.endpoint)]})).await;
    write_until_bootstrapped(&b1).await;
    post_ok(&api, &format!("{PLACEMENT}/remove"), json!({"instanceIds": ["b0"]})).await;
    write_until_bootstrapped(&b1).await;

    let pid = c0.child.id().unwrap();
    let signalled = Command::new("sh").arg("-c").arg(format!("kill -TERM {pid}")).status();
    assert!(signalled.await.unwrap().success());
    assert!(c0.child.wait().await.unwrap().success());
    let c1 = start_node(dir, &etcd, "c1", 14).await;
    replace_by_hand(&api, "c0", &c0.endpoint, instance("c1", &c1.endpoint)).await;
    let written = write_until_bootstrapped(&c1).await;
    for node in [&a0, &b1, &c1] {
        until("the replica is whole", async || series_on(&node.http).await == written).await;
    }

    let time = now() / 1000;
    let mut connection = TcpStream::connect(&carbon).await.unwrap();
    connection.write_all(format!("bad\nweb.hits 7 {time}\n").as_bytes()).await.unwrap();
    let query = format!("/api/v1/query_range?query={{__g0__=\"web\",__g1__=\"hits\"}}&start={time}&end={time}&step=1s");
    let arrived = async || get(&api, &query).await.1["data"]["result"][0]["values"] == json!([[time, "7"]]);
    until("the Carbon point is stored", arrived).await;
}

#[tokio::test]
async fn a_node_exits_when_etcd_cannot_be_reached() {
    let dir = TempDir::new().unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let db = json!({
        "listenAddress": "127.0.0.1:0",
        "httpNodeListenAddress": "127.0.0.1:0",
        "debugListenAddress": "127.0.0.1:0",
        "filesystem": {"filePathPrefix": dir.path()},
        "discovery": discovery(&silent.local_addr().unwrap().to_string()),
    });
    let mut node = start(dir.path(), "a0", json!({"db": db}));
    until("the node exits", async || node.try_wait().unwrap().is_some()).await;
    assert_eq!(node.wait().await.unwrap().code(), Some(1));
}

//! Nodes and coordinators inside the test, on a store in memory.

use std::{path::Path, sync::Arc, time::Duration};

use axum::Router;
use stand_in::{
    config::Config,
    coordinator::{self, Coordinator},
    kv::{Kv, placement_key},
    model::placement::Placement,
    node::{self, Node},
    peer::Peers,
    topology::{self, Topology},
};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket};

use crate::{memory_kv::MemoryKv, support};

pub const ENV: &str = "demo/m3";
/// Keeps a move half-way for as long as a test runs.
pub const NEVER: Duration = Duration::from_secs(3600);

pub struct World {
    pub store: Arc<MemoryKv>,
    pub topology: Topology,
    pub coordinator: String,
    /// Refuses connections, and cannot go to anyone else.
    closed: TcpSocket,
    disks: TempDir,
}

pub struct TestNode {
    pub id: String,
    pub endpoint: String,
    pub http: String,
}

impl TestNode {
    pub fn instance(&self) -> serde_json::Value {
        support::instance(&self.id, &self.endpoint)
    }
}

pub async fn serve(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, routes).into_future());
    address
}

impl World {
    pub async fn new() -> Self {
        let store = Arc::new(MemoryKv::default());
        let topology = topology::watch(&(store.clone() as _), ENV).await.unwrap();
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let mut world = Self { store, topology, coordinator: String::new(), closed, disks: TempDir::new().unwrap() };
        world.coordinator = world.start_coordinator("{}", &world.topology).await;
        world
    }

    /// With a0, b0 and c0, each holding `series` series.
    pub async fn with_cluster(series: usize) -> (Self, Vec<TestNode>) {
        Self::with_namespace(support::with_cold_writes(), series).await
    }

    pub async fn with_namespace(request: serde_json::Value, series: usize) -> (Self, Vec<TestNode>) {
        let world = Self::new().await;
        let mut nodes = Vec::new();
        for id in ["a0", "b0", "c0"] {
            nodes.push(world.start_node(id, id, Duration::ZERO).await);
        }
        support::create_cluster(&world.coordinator, request, nodes.iter().map(TestNode::instance).collect()).await;
        for n in 0..series {
            assert_eq!(support::write(&world.coordinator, n).await, 200);
        }
        for node in &nodes {
            support::until_bootstrapped(&node.http).await;
            support::until("all is stored", async || support::series_on(&node.http).await == series).await;
        }
        (world, nodes)
    }

    pub async fn start_coordinator(&self, placement_settings: &str, topology: &Topology) -> String {
        let text = format!(
            "coordinator: {{clusterManagement: {{placement: {placement_settings}}}}}\n\
             db: {{discovery: {{config: {{service: {{env: {ENV}, zone: embedded, etcdClusters: []}}}}}}}}"
        );
        let config = Config::parse(&[text], &|_| None).unwrap();
        let (settings, kv) = (config.coordinator.unwrap(), self.store.clone() as Arc<dyn Kv>);
        let started = Coordinator::start(&settings, &config.service, &kv, topology, Peers::new().unwrap());
        serve(coordinator::routes(&started.await.unwrap())).await
    }

    pub async fn start_node(&self, id: &str, disk: &str, mark_delay: Duration) -> TestNode {
        let kv = self.store.clone() as Arc<dyn Kv>;
        let node = Node::open(id.to_owned(), ENV, &self.disks().join(disk), &kv, &self.topology).unwrap();
        let (endpoint, http) = (serve(node::peer_routes(&node)).await, serve(node::http_routes(&node)).await);
        tokio::spawn(node.run(Peers::new().unwrap(), mark_delay));
        TestNode { id: id.to_owned(), endpoint, http }
    }

    pub fn disks(&self) -> &Path {
        self.disks.path()
    }

    pub fn closed_port(&self) -> String {
        self.closed.local_addr().unwrap().to_string()
    }

    /// Writes the placement with no check, and waits until it has been seen.
    pub async fn edit_placement(&self, edit: impl FnOnce(&mut Placement)) {
        let key = placement_key(ENV);
        let stored = self.store.now(&key).unwrap();
        let mut placement = Placement::from_bytes(&stored.value).unwrap();
        edit(&mut placement);
        self.store.seed(&key, stored.version + 1, prost::Message::encode_to_vec(&placement));
        let mut topology = self.topology.clone();
        topology.wait_for(|view| view.placement_revision > stored.revision).await.unwrap();
    }

    pub async fn cut_off(&self, id: &str) {
        self.edit_placement(|placement| placement.instances.get_mut(id).unwrap().endpoint = self.closed_port()).await;
    }
}

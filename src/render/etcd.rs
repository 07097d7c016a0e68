//! A managed etcd's StatefulSets, claims, Service and disruption budget. Its image has no shell, and its flags are those
//! that 3.4 to 3.6 share.

use serde_json::{Value, json};

use super::etcd_record::{Record, Terms, lasting_meta};
use super::json::compact;
use super::member::{self, Contents, Member, Seat};
use super::metadata::tier_labels;
use super::service::{self, WantedService};
use crate::api::names::{self, port};
use crate::api::{Etcd, M3DBCluster, StringMap, Tier, quantity};

/// What a member says when it exits for lack of data: it has nobody to ask, or its peers know that it had some.
pub const HAS_NO_DATA: [&str; 2] = ["cannot fetch cluster info from peer urls", "has already been bootstrapped"];
const FILES: &str = "/etc/etcd";
/// For six logs of 64 MB, and snapshots.
const BYTES_BESIDE_THE_DATABASE: u64 = 448 << 20;
const LARGEST_QUOTA: u64 = 8 << 30;

#[derive(Clone, Debug)]
pub struct WantedEtcd {
    pub spec: Etcd,
    /// As many as there can be, since a lone member is replaced by way of a second.
    pub members: Vec<Member>,
}

pub(super) fn wanted(cluster: &M3DBCluster) -> Option<WantedEtcd> {
    let spec = cluster.spec.manages_etcd().then(|| cluster.spec.etcd.clone().unwrap_or_default())?;
    let (name, peers) = (cluster.name(), &tier_labels(cluster.name(), Tier::Etcd));
    let member = |position| {
        let (set, service) = (names::etcd_set(name, position), names::etcd_service(name));
        let inputs = json!({"image": spec.image, "resources": spec.resources});
        Member::new(cluster, Seat { tier: Tier::Etcd, set, service, position, peers }, inputs)
    };
    Some(WantedEtcd { members: (0..Etcd::MOST_MEMBERS).map(member).collect(), spec })
}

pub fn endpoints(cluster: &M3DBCluster) -> Vec<String> {
    let members = cluster.spec.etcd.as_ref().map_or(Etcd::default().members(), Etcd::members);
    // A mistake in the number must not cut the nodes off.
    (0..members.clamp(1, Etcd::MOST_MEMBERS))
        .map(|member| names::etcd_url(cluster.name(), member, port::ETCD))
        .collect()
}

pub fn service(cluster: &str) -> WantedService {
    member::headless(cluster, Tier::Etcd, names::etcd_service(cluster))
}

/// How many of these voters no eviction may go below. A lone one has no quorum to keep, and must not block drains.
fn least_in_step(voters: u32) -> u32 {
    if voters < 2 { 0 } else { (voters - 1).max(2) }
}

pub fn budget(cluster: &M3DBCluster, voters: u32) -> Value {
    let labels = tier_labels(cluster.name(), Tier::Etcd);
    member::budget(cluster, &names::etcd_service(cluster.name()), labels, least_in_step(voters))
}

/// The keys of the members' Secret that depend on the token: the peer authority, its key, and the peers' own two.
pub fn peer_keys(token: i64) -> [String; 4] {
    ["ca.crt", "ca.key", "tls.crt", "tls.key"].map(|file| format!("peer-{token}-{file}"))
}

fn claim_details(size: &str, class: Option<&str>) -> String {
    json!({"size": quantity::millis(size).map(quantity::format), "storageClassName": class}).to_string()
}

/// A claim template would have Kubernetes make an empty volume for a member that has lost its own.
pub fn claim(cluster: &M3DBCluster, member: u32, token: i64, (size, class): (&str, Option<&str>)) -> Value {
    let name = names::claim(&names::etcd_pod(cluster.name(), member));
    let mut spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    json_patch::merge(&mut spec, &json!({"storageClassName": class}));
    let metadata = lasting_meta(
        cluster,
        &name,
        json!({names::ETCD_TOKEN: token.to_string(), names::CLAIM_DETAILS: claim_details(size, class)}),
    );
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})
}

impl WantedEtcd {
    /// Defragmenting writes a second copy of the database beside the first.
    pub fn quota(&self) -> u64 {
        (self.spec.volume_bytes().unwrap_or(0).saturating_sub(BYTES_BESIDE_THE_DATABASE) / 2).min(LARGEST_QUOTA)
    }

    pub fn storage_class(&self) -> Option<&str> {
        self.spec.storage.as_ref()?.storage_class_name.as_deref()
    }

    /// By a claim's note of what it asked for, since admission may have changed that, and would do so again.
    pub fn fits(&self, details: Option<&str>) -> bool {
        details.is_none_or(|it| it == claim_details(self.spec.volume_size(), self.storage_class()))
    }

    /// A member reads the authority only at start, so a renewed one is an update.
    pub fn annotations(&self, member: &Member, terms: Terms) -> StringMap {
        member.annotations([
            (names::ETCD_FENCE, terms.fence()),
            (names::ETCD_QUOTA, self.quota().to_string()),
            (names::CERTIFICATE, terms.authority_ends.to_string()),
        ])
    }

    pub fn stateful_set(
        &self,
        cluster: &M3DBCluster,
        index: u32,
        member: &Member,
        record: &Record,
        terms: Terms,
    ) -> Value {
        let name = cluster.name();
        let [authority, _, certificate, key] = peer_keys(terms.token);
        let files = [("ca.crt", "ca.crt"), ("tls.crt", "tls.crt"), ("tls.key", "tls.key")].into_iter();
        let files = files.chain([(&*authority, "peer-ca.crt"), (&certificate, "peer.crt"), (&key, "peer.key")]);
        let items: Value = files.map(|(key, path)| json!({"key": key, "path": path})).collect();
        let volumes = vec![
            json!({"name": names::DATA_VOLUME, "persistentVolumeClaim": {"claimName": names::claim(&names::etcd_pod(name, index))}}),
            json!({"name": names::CERTIFICATE_VOLUME, "secret": {"secretName": names::etcd_record(name), "items": items}}),
        ];
        let from_record = |variable: &str, key: &str| json!({"name": variable, "valueFrom": {"configMapKeyRef": {"name": names::etcd_record(name), "key": key}}});
        let usual = json!({"requests": {"cpu": "100m", "memory": "128Mi"}});
        let container = compact(json!({
            "name": Tier::Etcd.component(),
            "image": self.spec.image.as_ref().unwrap_or(&record.default_image),
            "command": ["etcd"],
            "args": self.flags(name, index, terms.token),
            "env": [
                from_record("ETCD_INITIAL_CLUSTER_STATE", "state"),
                from_record("ETCD_INITIAL_CLUSTER", &format!("peers-{index}")),
                from_record("ETCD_FORCE_NEW_CLUSTER", &format!("alone-{index}")),
            ],
            "ports": member::container_ports(&service::tier_ports(Tier::Etcd)),
            "resources": self.spec.resources.as_ref().map_or(usual, |it| json!(it)),
            // Whether it has a quorum is for the readiness gate to say.
            "readinessProbe": {"tcpSocket": {"port": port::ETCD_METRICS}, "periodSeconds": 2, "timeoutSeconds": 5},
            "terminationMessagePolicy": super::pod::LOG_ON_FAILURE,
            "volumeMounts": [
                {"name": names::DATA_VOLUME, "mountPath": "/var/lib/etcd"},
                {"name": names::CERTIFICATE_VOLUME, "mountPath": FILES, "readOnly": true},
            ],
        }));
        member.stateful_set(cluster, Contents { annotations: self.annotations(member, terms), container, volumes })
    }

    fn flags(&self, cluster: &str, member: u32, token: i64) -> Vec<String> {
        vec![
            format!("--name={}", names::etcd_set(cluster, member)),
            format!("--initial-cluster-token={token}"),
            // A volume that is used again may hold the data of an earlier etcd.
            format!("--data-dir=/var/lib/etcd/{token}"),
            format!("--listen-client-urls=https://0.0.0.0:{}", port::ETCD),
            format!("--listen-peer-urls=https://0.0.0.0:{}", port::ETCD_PEER),
            format!("--listen-metrics-urls=http://0.0.0.0:{}", port::ETCD_METRICS),
            format!("--advertise-client-urls={}", names::etcd_url(cluster, member, port::ETCD)),
            format!("--initial-advertise-peer-urls={}", names::etcd_url(cluster, member, port::ETCD_PEER)),
            "--client-cert-auth".into(),
            format!("--trusted-ca-file={FILES}/ca.crt"),
            format!("--cert-file={FILES}/tls.crt"),
            format!("--key-file={FILES}/tls.key"),
            "--peer-client-cert-auth".into(),
            format!("--peer-trusted-ca-file={FILES}/peer-ca.crt"),
            format!("--peer-cert-file={FILES}/peer.crt"),
            format!("--peer-key-file={FILES}/peer.key"),
            "--enable-grpc-gateway=false".into(),
            // Off in 3.4, where a member that returns would force an election.
            "--pre-vote=true".into(),
            "--auto-compaction-mode=periodic".into(),
            "--auto-compaction-retention=1h".into(),
            format!("--quota-backend-bytes={}", self.quota()),
        ]
    }
}

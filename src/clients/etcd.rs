//! M3's etcd: reading and watching a cluster's topology, and the few writes that we make ourselves.

mod member;
mod reply;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use etcd_client::{
    Certificate, Client, Compare, CompareOp, ConnectOptions, DeleteOptions, GetOptions, GetResponse, Identity,
    KeyValue, TlsOptions, Txn, TxnOp, TxnOpResponse, TxnResponse,
};
use futures::future::select_ok;
use parking_lot::Mutex;

use super::credentials::Credentials;
use super::error::{Error, Result, within};
use super::{calls, dns};
use crate::api::endpoint::server_url;
use crate::m3::namespace::Registry;
use crate::m3::placement::Placement;
use crate::m3::replace::BootstrapLevel;
use crate::m3::{DecodeError, keys};
use crate::plan::{Owner, Stored, Topology};
use crate::render::aggregator;
use crate::render::copy::{TopologyCopy, Versions};
pub use member::Member;
use reply::{LONGEST_REPLY, failed};
use watch::{Changes, Streams};

const DEADLINE: Duration = Duration::from_secs(4);
/// They are dialled at once, and every cluster shares the threads that look names up.
const MOST_ENDPOINTS: usize = 16;

/// How to reach a cluster's etcd, and what to read there besides the placement and the namespaces.
#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub endpoints: Vec<String>,
    pub credentials: Option<Arc<Credentials>>,
    pub setting_keys: Vec<String>,
}

/// One connection to each etcd member, shared by all the clusters on it.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<HashMap<String, Weak<Connection>>>>);

struct Connection {
    /// As all its clusters may be told it, however each spells it.
    url: String,
    client: Client,
    streams: Streams,
}

/// One cluster's keys, on a member that answered.
#[derive(Clone)]
pub struct Etcd {
    connection: Arc<Connection>,
    endpoint: String,
    env: String,
    setting_keys: Arc<[String]>,
}

/// The values of some keys at one revision.
struct Values {
    found: Vec<Option<KeyValue>>,
    revision: i64,
    is_full: bool,
}

impl Pool {
    /// Whichever endpoint answers first.
    pub async fn connect(&self, namespace: &str, env: &str, access: &Access) -> Result<Etcd> {
        let endpoints = &access.endpoints[..access.endpoints.len().min(MOST_ENDPOINTS)];
        if endpoints.is_empty() {
            return Err(Error::Failed("it knows of no etcd endpoint that it can use".into()));
        }
        let attempts = endpoints.iter().map(|endpoint| {
            Box::pin(within(DEADLINE, format!("etcd at {endpoint}"), async move {
                let etcd = Etcd {
                    connection: self.connection(namespace, endpoint, access.credentials.as_deref()).await?,
                    setting_keys: access.setting_keys.as_slice().into(),
                    endpoint: endpoint.clone(),
                    env: env.into(),
                };
                etcd.range(keys::bootstrap_level(env), 0).await.map(|_| etcd)
            }))
        });
        // The same failure must read the same each time, or status would change with every attempt.
        let all_failed = |error: Error| match endpoints {
            [_] => error,
            _ => Error::Failed(format!("etcd answers at none of {}", endpoints.join(", "))),
        };
        calls::counted(calls::ETCD, select_ok(attempts)).await.map(|(etcd, _)| etcd).map_err(all_failed)
    }

    async fn connection(
        &self,
        namespace: &str,
        endpoint: &str,
        credentials: Option<&Credentials>,
    ) -> Result<Arc<Connection>> {
        let unusable = |why: &dyn std::fmt::Display| Error::Failed(format!("etcd at {endpoint}: {why}"));
        let given = server_url(endpoint).ok_or_else(|| unusable(&"it is no URL"))?;
        if (given.scheme() == "https") != credentials.is_some() {
            return Err(unusable(&"https needs a usable spec.etcd.tlsSecretName, and that needs https"));
        }
        let url = String::from(dns::resolve_from(namespace, &given).await.map_err(|error| unusable(&error))?.0);
        // A connection speaks for whoever holds its key, and a certificate alone is no proof of that.
        let holder = credentials.map(|it| (namespace, &it.digest));
        let pooled_as = format!("{url} {holder:?}");
        if let Some(connection) = self.0.lock().get(&pooled_as).and_then(Weak::upgrade) {
            return Ok(connection);
        }
        let mut options = ConnectOptions::new()
            .with_connect_timeout(DEADLINE)
            .with_keep_alive(Duration::from_secs(10), DEADLINE)
            .with_keep_alive_while_idle(false)
            .with_require_leader(true);
        if let Some(Credentials { authority, certificate, key, .. }) = credentials {
            // The name that the nodes verify, and not the longer one that we resolved.
            let name = given.host_str().unwrap_or_default().trim_matches(['[', ']']);
            let tls = TlsOptions::new().domain_name(name).ca_certificate(Certificate::from_pem(authority));
            options = options.with_tls(tls.identity(Identity::from_pem(certificate, key)));
        }
        let client = Client::connect([&url], Some(options)).await.map_err(|error| unusable(&error))?;
        let connection = Arc::new(Connection { url: url.to_string(), client, streams: Streams::default() });
        let mut pool = self.0.lock();
        pool.retain(|_, connection| connection.strong_count() > 0);
        Ok(pool.entry(pooled_as).or_insert_with(|| Arc::downgrade(&connection)).upgrade().unwrap_or(connection))
    }
}

impl Etcd {
    async fn txn(&self, txn: Txn) -> Result<TxnResponse> {
        calls::counted(calls::ETCD, self.send(txn)).await
    }

    async fn send(&self, txn: Txn) -> Result<TxnResponse> {
        let mut kv = self.connection.client.kv_client().max_decoding_message_size(LONGEST_REPLY);
        let call = async { kv.txn(txn).await.map_err(|error| failed(&self.endpoint, &error)) };
        within(DEADLINE, format!("etcd at {}", self.endpoint), call).await
    }

    /// At this revision, or with 0 at the latest.
    async fn range(&self, key: String, revision: i64) -> Result<GetResponse> {
        let mut kv = self.connection.client.kv_client().max_decoding_message_size(LONGEST_REPLY);
        let options = Some(GetOptions::new().with_revision(revision));
        let call = async { kv.get(key, options).await.map_err(|error| failed(&self.endpoint, &error)) };
        within(DEADLINE, format!("etcd at {}", self.endpoint), call).await
    }

    /// A full etcd refuses every transaction, even one that only reads, so there the keys are read one by one.
    async fn get_all(&self, keys: Vec<String>) -> Result<Values> {
        let reads: Vec<_> = keys.iter().map(|key| TxnOp::get(key.as_str(), None)).collect();
        let reply = match self.txn(Txn::new().and_then(reads)).await {
            Err(Error::Refused(_)) => return self.get_each(keys).await,
            reply => reply?,
        };
        let found = reply.op_responses().into_iter().map(|response| match response {
            TxnOpResponse::Get(mut found) => found.take_kvs().pop(),
            _ => None,
        });
        Ok(Values { found: found.collect(), revision: reply.header().map_or(0, |it| it.revision()), is_full: false })
    }

    async fn get_each(&self, keys: Vec<String>) -> Result<Values> {
        let mut values = Values { found: Vec::new(), revision: 0, is_full: true };
        for key in keys {
            let mut reply = calls::counted(calls::ETCD, self.range(key, values.revision)).await?;
            if values.revision == 0 {
                values.revision = reply.header().map_or(0, |header| header.revision());
            }
            values.found.push(reply.take_kvs().pop());
        }
        Ok(values)
    }

    fn topology_keys(&self) -> [String; 4] {
        [keys::placement, keys::namespaces, keys::bootstrap_level, keys::owner].map(|key| key(&self.env))
    }

    fn watched_keys(&self) -> Vec<String> {
        [&self.topology_keys()[..], &self.setting_keys].concat()
    }

    /// With the revision of the whole of etcd.
    pub async fn read(&self) -> Result<(Topology, i64)> {
        let Values { found, revision, is_full } = self.get_all(self.watched_keys()).await?;
        let mut values = found.into_iter();
        let [placement, registry, level, owner] = std::array::from_fn(|_| values.next().flatten());
        let stored = |found: KeyValue| Stored { version: found.version(), value: found.value().into() };
        let settings = self.setting_keys.iter().zip(values).filter_map(|(key, it)| Some((key.clone(), stored(it?))));
        let unreadable = |what: &str, error: DecodeError| Error::Failed(format!("the {what} in etcd: {error}"));
        let decoded = placement.as_ref().map(|stored| Placement::decode(stored.value())).transpose();
        let namespaces = Registry::from_bytes(registry.as_ref().map_or(&[], KeyValue::value));
        let version = |stored: &Option<KeyValue>| stored.as_ref().map_or(0, KeyValue::version);
        let claim = String::from_utf8_lossy(owner.as_ref().map_or(&[], KeyValue::value));
        let (token, epoch) = claim.split_once(' ').unwrap_or((&claim, ""));
        let epoch = epoch.trim().parse().unwrap_or(0);
        let topology = Topology {
            placement: decoded.map_err(|error| unreadable("placement", error))?.map(Arc::new),
            version: placement.as_ref().map_or(0, KeyValue::mod_revision),
            registry: namespaces.map_err(|error| unreadable("namespace registry", error))?.into(),
            bootstrap_level: BootstrapLevel(level.map(|stored| stored.value().to_vec()).unwrap_or_default()),
            stored_registry: registry.as_ref().map(|stored| stored.value().into()),
            settings: settings.collect(),
            owner: Owner { token: token.into(), version: version(&owner) },
            versions: Versions { epoch, placement: version(&placement), namespaces: version(&registry) },
            is_full,
            detour: None,
            rewound_at: None,
        };
        Ok((topology, revision))
    }

    /// Watches from now on.
    pub async fn watch(&self) -> Result<Changes> {
        let Connection { url, client, streams } = &*self.connection;
        let start = streams.watch(client, url, self.watched_keys());
        calls::counted(calls::ETCD, within(DEADLINE, format!("etcd at {}", self.endpoint), start)).await
    }

    async fn put_if(&self, condition: Compare, key: String, value: Vec<u8>) -> Result<()> {
        let reply = self.txn(Txn::new().when([condition]).and_then([TxnOp::put(key.clone(), value, None)])).await?;
        if reply.succeeded() { Ok(()) } else { Err(Error::Stale(format!("{key} has changed"))) }
    }

    pub async fn write_placement(&self, version: i64, placement: &Placement) -> Result<()> {
        let key = keys::placement(&self.env);
        self.put_if(Compare::mod_revision(key.clone(), CompareOp::Equal, version), key, placement.encode()).await
    }

    pub async fn set_bootstrap_level(&self, from: &BootstrapLevel, to: &BootstrapLevel) -> Result<()> {
        let key = keys::bootstrap_level(&self.env);
        let condition = match from.0.is_empty() {
            true => Compare::version(key.clone(), CompareOp::Equal, 0),
            false => Compare::value(key.clone(), CompareOp::Equal, from.0.clone()),
        };
        self.put_if(condition, key, to.0.clone()).await
    }

    pub async fn set_option(&self, key: &str, version: i64, value: &[u8]) -> Result<()> {
        self.put_if(Compare::version(key, CompareOp::Equal, version), key.into(), value.into()).await
    }

    pub async fn claim_keys(&self, version: i64, token: &str, epoch: i64) -> Result<()> {
        self.set_option(&keys::owner(&self.env), version, format!("{token} {epoch}").as_bytes()).await
    }

    /// In one step, and only over the placement's revision and the namespaces' version that were read.
    pub async fn restore(&self, saved: &TopologyCopy, revision: i64, namespaces_version: i64) -> Result<()> {
        let [placement, namespaces, _, owner] = self.topology_keys();
        let unchanged = [
            Compare::mod_revision(placement.clone(), CompareOp::Equal, revision),
            Compare::version(namespaces.clone(), CompareOp::Equal, namespaces_version),
        ];
        let writes = [
            TxnOp::put(placement, saved.placement.encode(), None),
            TxnOp::put(namespaces, saved.registry.to_vec(), None),
            TxnOp::put(owner, format!("{} {}", saved.owner, saved.versions.epoch), None),
        ];
        let reply = self.txn(Txn::new().when(unchanged).and_then(writes)).await?;
        if reply.succeeded() { Ok(()) } else { Err(Error::Stale("the keys in etcd have changed".into())) }
    }

    /// `edit` gets the stored bytes, and returns `None` to leave them.
    async fn edit_registry(
        &self,
        edit: impl FnOnce(&[u8]) -> std::result::Result<Option<Vec<u8>>, DecodeError>,
    ) -> Result<()> {
        let key = keys::namespaces(&self.env);
        let Some(stored) = self.get_all(vec![key.clone()]).await?.found.pop().flatten() else { return Ok(()) };
        let edited = edit(stored.value()).map_err(|error| Error::failed("the namespace registry in etcd", &error))?;
        let Some(value) = edited else { return Ok(()) };
        self.put_if(Compare::mod_revision(key.clone(), CompareOp::Equal, stored.mod_revision()), key, value).await
    }

    /// For a coordinator with a static list of namespaces, which says yes to a ready call and changes nothing.
    pub async fn ensure_ready(&self, name: &str) -> Result<()> {
        self.edit_registry(|stored| {
            let is_unready = Registry::from_bytes(stored)?.namespaces.get(name).is_some_and(|it| !it.is_ready());
            is_unready.then(|| Registry::with_ready(stored, name)).transpose()
        })
        .await
    }

    pub async fn switch_cold_writes(&self, switches: &BTreeMap<String, bool>) -> Result<()> {
        self.edit_registry(|stored| Registry::with_cold_writes(stored, switches).map(Some)).await
    }

    /// Those that M3 keeps for the cluster, but for the leases of elections.
    pub async fn all_keys(&self) -> Result<Vec<KeyValue>> {
        let reads = keys::prefixes(&self.env).map(|prefix| TxnOp::get(prefix, Some(GetOptions::new().with_prefix())));
        let found = self.txn(Txn::new().and_then(reads)).await?.op_responses().into_iter().flat_map(|it| match it {
            TxnOpResponse::Get(mut found) => found.take_kvs(),
            _ => Vec::new(),
        });
        Ok(found.collect())
    }

    /// A later pair with the same number would inherit the flush times.
    pub async fn delete_aggregator_keys(&self) -> Result<()> {
        let flush_times = TxnOp::delete(keys::flush_times(&self.env), Some(DeleteOptions::new().with_prefix()));
        let deletions =
            aggregator::keys(&self.env).map(|key| TxnOp::delete(key, None)).into_iter().chain([flush_times]);
        self.txn(Txn::new().and_then(Vec::from_iter(deletions))).await.map(drop)
    }

    pub async fn delete_keys(&self) -> Result<()> {
        if self.setting_keys.contains(&keys::aggregator_placement(&self.env)) {
            self.delete_aggregator_keys().await?;
        }
        let keys: BTreeSet<_> = keys::all(&self.env).into_iter().chain(self.setting_keys.to_vec()).collect();
        let deletions: Vec<_> = keys.into_iter().map(|key| TxnOp::delete(key, None)).collect();
        self.txn(Txn::new().and_then(deletions)).await.map(drop)
    }
}

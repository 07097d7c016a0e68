//! M3's etcd: reading and watching a cluster's topology, and the few writes that we make ourselves.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use etcd_client::{
    Certificate, Client, Compare, CompareOp, ConnectOptions, Identity, KeyValue, TlsOptions, Txn, TxnOp, TxnOpResponse,
    TxnResponse,
};
use futures::future::select_ok;
use parking_lot::Mutex;

use super::{Error, Result, calls, dns, within};
use crate::api::endpoint::server_url;
use crate::m3::namespace::Registry;
use crate::m3::placement::Placement;
use crate::m3::replace::BootstrapLevel;
use crate::m3::{DecodeError, keys};
use crate::plan::{Stored, Topology};
use crate::render::backup::Backup;

const DEADLINE: Duration = Duration::from_secs(4);

/// A client certificate, its key and the authority to trust, in PEM.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub authority: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// Of the two that are not secret.
    pub digest: String,
}

/// How to reach a cluster's etcd, and what to read there besides the placement and the namespaces.
#[derive(Clone, Default, PartialEq)]
pub struct Access {
    pub endpoints: Vec<String>,
    pub credentials: Option<Arc<Credentials>>,
    pub setting_keys: Vec<String>,
}

/// One connection to each etcd member, shared by all the clusters on it.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<HashMap<String, Weak<Client>>>>);

/// One cluster's keys, on a member that answered.
#[derive(Clone)]
pub struct Etcd {
    client: Arc<Client>,
    endpoint: String,
    env: String,
    setting_keys: Arc<[String]>,
}

impl Pool {
    /// Whichever endpoint answers first.
    pub async fn connect(&self, namespace: &str, env: &str, endpoints: &[String]) -> Result<Etcd> {
        self.connect_with(namespace, env, &Access { endpoints: endpoints.into(), ..Access::default() }).await
    }

    pub async fn connect_with(&self, namespace: &str, env: &str, access: &Access) -> Result<Etcd> {
        let endpoints = &access.endpoints[..];
        if endpoints.is_empty() {
            return Err(Error::Failed("it knows of no etcd endpoint that it can use".into()));
        }
        let attempts = endpoints.iter().map(|endpoint| {
            Box::pin(within(DEADLINE, format!("etcd at {endpoint}"), async move {
                let etcd = Etcd {
                    client: self.client(namespace, endpoint, access.credentials.as_deref()).await?,
                    setting_keys: access.setting_keys.as_slice().into(),
                    endpoint: endpoint.clone(),
                    env: env.into(),
                };
                etcd.send(Txn::new().and_then([TxnOp::get(keys::bootstrap_level(env), None)])).await.map(|_| etcd)
            }))
        });
        // The same failure must read the same each time, or status would change with every attempt.
        let all_failed = |error: Error| match endpoints {
            [_] => error,
            _ => Error::Failed(format!("etcd answers at none of {}", endpoints.join(", "))),
        };
        calls::counted(calls::ETCD, select_ok(attempts)).await.map(|(etcd, _)| etcd).map_err(all_failed)
    }

    async fn client(&self, namespace: &str, endpoint: &str, credentials: Option<&Credentials>) -> Result<Arc<Client>> {
        let unusable = |why: &dyn std::fmt::Display| Error::Failed(format!("etcd at {endpoint}: {why}"));
        let given = server_url(endpoint).ok_or_else(|| unusable(&"it is no URL"))?;
        if (given.scheme() == "https") != credentials.is_some() {
            return Err(unusable(&"https needs a usable spec.etcd.tlsSecretName, and that needs https"));
        }
        let url = String::from(dns::resolve_from(namespace, &given).await.map_err(|error| unusable(&error))?);
        // A connection speaks for whoever holds its key, and a certificate alone is no proof of that.
        let holder = credentials.map(|it| (namespace, &it.digest));
        let pooled_as = format!("{url} {holder:?}");
        if let Some(client) = self.0.lock().get(&pooled_as).and_then(Weak::upgrade) {
            return Ok(client);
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
        let client = Arc::new(Client::connect([&url], Some(options)).await.map_err(|error| unusable(&error))?);
        let mut pool = self.0.lock();
        pool.retain(|_, client| client.strong_count() > 0);
        Ok(pool.entry(pooled_as).or_insert_with(|| Arc::downgrade(&client)).upgrade().unwrap_or(client))
    }
}

impl Etcd {
    fn failed(&self, error: &etcd_client::Error) -> Error {
        match error {
            etcd_client::Error::GRpcStatus(status) if std::error::Error::source(status).is_none() => {
                Error::Failed(format!("etcd at {}: {}", self.endpoint, status.message()))
            }
            etcd_client::Error::GRpcStatus(status) => Error::failed(format!("etcd at {}", self.endpoint), status),
            other => Error::failed(format!("etcd at {}", self.endpoint), other),
        }
    }

    async fn txn(&self, txn: Txn) -> Result<TxnResponse> {
        calls::counted(calls::ETCD, self.send(txn)).await
    }

    async fn send(&self, txn: Txn) -> Result<TxnResponse> {
        let mut kv = self.client.kv_client().max_decoding_message_size(64 << 20);
        let call = async { kv.txn(txn).await.map_err(|error| self.failed(&error)) };
        within(DEADLINE, format!("etcd at {}", self.endpoint), call).await
    }

    /// All at one revision.
    async fn get_all(&self, keys: impl IntoIterator<Item = String>) -> Result<impl Iterator<Item = Option<KeyValue>>> {
        let reads: Vec<_> = keys.into_iter().map(|key| TxnOp::get(key, None)).collect();
        Ok(self.txn(Txn::new().and_then(reads)).await?.op_responses().into_iter().map(|response| match response {
            TxnOpResponse::Get(mut found) => found.take_kvs().pop(),
            _ => None,
        }))
    }

    async fn get<const N: usize>(&self, keys: [String; N]) -> Result<[Option<KeyValue>; N]> {
        let mut values = self.get_all(keys).await?;
        Ok(std::array::from_fn(|_| values.next().flatten()))
    }

    fn topology_keys(&self) -> [String; 3] {
        [keys::placement(&self.env), keys::namespaces(&self.env), keys::bootstrap_level(&self.env)]
    }

    pub async fn read(&self) -> Result<Topology> {
        let keys = [&self.topology_keys()[..], &self.setting_keys].concat();
        let mut values = self.get_all(keys).await?;
        let [placement, registry, level] = std::array::from_fn(|_| values.next().flatten());
        let stored = |found: KeyValue| Stored { version: found.version(), value: found.value().into() };
        let settings = self.setting_keys.iter().zip(values).filter_map(|(key, it)| Some((key.clone(), stored(it?))));
        let stored_registry = registry.as_ref().map(|stored| stored.value().into());
        let unreadable = |what: &str, error: DecodeError| Error::Failed(format!("the {what} in etcd: {error}"));
        let decoded = placement.as_ref().map(|stored| Placement::decode(stored.value())).transpose();
        let registry = Registry::from_bytes(registry.as_ref().map_or(&[], KeyValue::value));
        Ok(Topology {
            placement: decoded.map_err(|error| unreadable("placement", error))?.map(Arc::new),
            version: placement.map_or(0, |stored| stored.mod_revision()),
            registry: registry.map_err(|error| unreadable("namespace registry", error))?.into(),
            bootstrap_level: BootstrapLevel(level.map(|stored| stored.value().to_vec()).unwrap_or_default()),
            detour: None,
            stored_registry,
            settings: settings.collect(),
        })
    }

    /// Watches from now on. It never asks for history, so a compaction cannot leave it behind.
    pub async fn watch(&self) -> Result<Changes> {
        let [first, rest @ ..] = self.topology_keys();
        let start = async {
            let mut stream = self.client.watch_client().max_decoding_message_size(64 << 20).watch(first, None).await?;
            for key in rest.into_iter().chain(self.setting_keys.to_vec()) {
                stream.watch(key, None).await?;
            }
            Ok(stream)
        };
        let start = async { start.await.map_err(|error| self.failed(&error)) };
        let start = within(DEADLINE, format!("etcd at {}", self.endpoint), start);
        Ok(Changes { stream: calls::counted(calls::ETCD, start).await?, etcd: self.clone() })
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

    /// In one step, and over nothing: a registry that exists is newer than the copy.
    pub async fn restore(&self, backup: &Backup) -> Result<()> {
        let if_absent = |key: &str, value: Vec<u8>, more: Option<TxnOp>| {
            let writes: Vec<_> = [TxnOp::put(key, value, None)].into_iter().chain(more).collect();
            Txn::new().when([Compare::version(key, CompareOp::Equal, 0)]).and_then(writes)
        };
        let registry = if_absent(&keys::namespaces(&self.env), backup.registry.to_vec(), None);
        let both = if_absent(&keys::placement(&self.env), backup.placement.encode(), Some(TxnOp::txn(registry)));
        if self.txn(both).await?.succeeded() { Ok(()) } else { Err(Error::Stale("etcd has a placement".into())) }
    }

    /// For a coordinator with a static list of namespaces, which says yes to a ready call and changes nothing.
    pub async fn ensure_ready(&self, name: &str) -> Result<()> {
        let key = keys::namespaces(&self.env);
        let [Some(stored)] = self.get([key.clone()]).await? else { return Ok(()) };
        let unreadable = |error: DecodeError| Error::failed("the namespace registry in etcd", &error);
        let registry = Registry::from_bytes(stored.value()).map_err(unreadable)?;
        if registry.namespaces.get(name).is_none_or(|options| options.is_ready()) {
            return Ok(());
        }
        let value = Registry::with_ready(stored.value(), name).map_err(unreadable)?;
        self.put_if(Compare::mod_revision(key.clone(), CompareOp::Equal, stored.mod_revision()), key, value).await
    }

    pub async fn delete_keys(&self) -> Result<()> {
        let keys: BTreeSet<_> = keys::all(&self.env).into_iter().chain(self.setting_keys.to_vec()).collect();
        let deletions: Vec<_> = keys.into_iter().map(|key| TxnOp::delete(key, None)).collect();
        self.txn(Txn::new().and_then(deletions)).await.map(drop)
    }
}

pub struct Changes {
    stream: etcd_client::WatchStream,
    etcd: Etcd,
}

impl Changes {
    /// Returns when a key may have changed. That includes the moment when each watch takes effect.
    pub async fn next(&mut self) -> Result<()> {
        match self.stream.message().await.map_err(|error| self.etcd.failed(&error))? {
            Some(response) if !response.canceled() => Ok(()),
            _ => Err(Error::Failed(format!("etcd at {} ended the watch", self.etcd.endpoint))),
        }
    }
}

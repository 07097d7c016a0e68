//! [`Kv`] on real etcd.

use std::{fs, time::Duration};

use anyhow::{Result, anyhow, bail};
use etcd_client::{
    Certificate, Client, Compare, CompareOp, ConnectOptions, EventType, GetOptions, Identity, KeyValue, TlsOptions,
    Txn, TxnOp, WatchOptions,
};
use futures::future::BoxFuture;
use tokio::time::{sleep, timeout};

use crate::{
    config::Tls,
    kv::{Entry, Kv},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Etcd(Client);

impl Etcd {
    /// Like M3, it reads the certificates once.
    pub async fn connect(endpoints: &[String], tls: Option<&Tls>) -> Result<Self> {
        // Pings notice a server that vanished under a watch. etcd allows one in five seconds.
        let mut options = ConnectOptions::new()
            .with_connect_timeout(Duration::from_secs(2))
            .with_keep_alive(Duration::from_secs(10), Duration::from_secs(5));
        if let Some(tls) = tls {
            let authority = Certificate::from_pem(fs::read(&tls.ca_crt_path)?);
            let identity = Identity::from_pem(fs::read(&tls.crt_path)?, fs::read(&tls.key_path)?);
            options = options.with_tls(TlsOptions::new().ca_certificate(authority).identity(identity));
        }
        Ok(Self(Client::connect(endpoints, Some(options)).await?))
    }

    /// Like M3's client, keeps trying until the request's time is up.
    async fn request<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let mut last_error = "no answer".to_owned();
        let attempts = async {
            loop {
                match call(self.0.clone()).await {
                    Ok(reply) => return reply,
                    Err(error) => last_error = error.to_string(),
                }
                sleep(Duration::from_millis(500)).await;
            }
        };
        let reply = timeout(REQUEST_TIMEOUT, attempts).await;
        reply.map_err(|_| anyhow!("context deadline exceeded: etcd: {last_error}"))
    }
}

fn entry(stored: &KeyValue) -> Entry {
    Entry { value: stored.value().to_vec(), version: stored.version(), revision: stored.mod_revision() }
}

impl Kv for Etcd {
    fn get_at<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Option<Entry>>> {
        Box::pin(self.request(move |mut client| async move {
            let options = GetOptions::new().with_revision(revision);
            Ok(client.get(key, Some(options)).await?.kvs().first().map(entry))
        }))
    }

    fn put_if<'a>(&'a self, key: &'a str, version: i64, value: Vec<u8>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.request(move |mut client| {
            let txn = Txn::new().when([Compare::version(key, CompareOp::Equal, version)]).and_then([TxnOp::put(
                key,
                value.clone(),
                None,
            )]);
            async move { Ok(client.txn(txn).await?.succeeded()) }
        }))
    }

    fn delete<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(self.request(move |mut client| async move { Ok(client.delete(key, None).await?.deleted() > 0) }))
    }

    fn newer_than<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Entry>> {
        Box::pin(async move {
            // Reading first, and watching from that read, makes a compaction harmless.
            let read = self.request(|mut client| async move { client.get(key, None).await }).await?;
            if let Some(stored) = read.kvs().iter().find(|stored| stored.mod_revision() > revision) {
                return Ok(entry(stored));
            }
            let start = read.header().map_or(0, |header| header.revision() + 1);
            let options = WatchOptions::new().with_start_revision(start);
            let mut watch = self.0.clone().watch(key, Some(options)).await?;
            while let Some(message) = watch.message().await?
                && !message.canceled()
            {
                let puts = message.events().iter().filter(|event| event.event_type() == EventType::Put);
                if let Some(stored) = puts.filter_map(|event| event.kv()).next_back()
                    && stored.mod_revision() > revision
                {
                    return Ok(entry(stored));
                }
            }
            bail!("the watch ended")
        })
    }
}

//! The etcd that holds M3's keys.

use std::collections::BTreeMap;

use anyhow::Result;
use etcd_client::{Client, GetOptions};
use prost::Message;

use crate::Placement;

#[derive(Clone)]
pub struct Etcd(Client);

pub(crate) fn placement_key(environment: &str) -> String {
    format!("_sd.placement/{environment}/m3db")
}

impl Etcd {
    pub async fn connect(endpoints: &[String]) -> Result<Self> {
        Ok(Self(Client::connect(endpoints, None).await?))
    }

    /// For whatever the methods here do not cover.
    pub fn client(&self) -> Client {
        self.0.clone()
    }

    pub async fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.client().put(key, value, None).await?;
        Ok(())
    }

    /// Every key of an M3 environment, with the revision of its last write.
    pub async fn keys(&self, environment: &str) -> Result<BTreeMap<String, i64>> {
        let reply = self.client().get("", Some(GetOptions::new().with_all_keys().with_keys_only())).await?;
        let all =
            reply.kvs().iter().map(|pair| (String::from_utf8_lossy(pair.key()).into_owned(), pair.mod_revision()));
        Ok(all.filter(|(key, _)| key.contains(&format!("/{environment}/"))).collect())
    }

    /// The placement, and the revision of its last write.
    pub async fn placement(&self, environment: &str) -> Result<Option<(Placement, i64)>> {
        let reply = self.client().get(placement_key(environment), None).await?;
        let Some(pair) = reply.kvs().first() else {
            return Ok(None);
        };
        Ok(Some((Placement::decode(pair.value())?, pair.mod_revision())))
    }
}

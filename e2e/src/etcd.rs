//! The etcd that holds M3's keys.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use etcd_client::{Certificate, Client, ConnectOptions, GetOptions, Identity, TlsOptions};
use k8s_openapi::ByteString;
use prost::Message;

use crate::{Kind, Lab, Placement};

#[derive(Clone)]
pub struct Etcd(Client);

pub(crate) fn placement_key(environment: &str) -> String {
    format!("_sd.placement/{environment}/m3db")
}

impl Etcd {
    pub async fn connect(endpoints: &[String]) -> Result<Self> {
        Ok(Self(Client::connect(endpoints, None).await?))
    }

    /// The members of a managed etcd, with the certificate that the nodes have.
    pub async fn connect_managed(lab: &Lab, cluster: &str, members: &[u32]) -> Result<Self> {
        let secret = lab.get(Kind::Secret, &format!("m3db-client-{cluster}")).await?;
        let file = |name: &str| serde_json::from_value::<ByteString>(secret["data"][name].clone()).map(|it| it.0);
        let host = |member: &u32| format!("{cluster}-etcd{member}-0.m3etcd-{cluster}");
        let tls = TlsOptions::new()
            .domain_name(host(&0))
            .ca_certificate(Certificate::from_pem(file("ca.crt")?))
            .identity(Identity::from_pem(file("tls.crt")?, file("tls.key")?));
        let url = |member| format!("https://{}.{}.svc.cluster.local:2379", host(member), lab.namespace());
        let options = ConnectOptions::new().with_tls(tls).with_connect_timeout(Duration::from_secs(2));
        let options = options.with_keep_alive(Duration::from_secs(2), Duration::from_secs(5));
        Ok(Self(Client::connect(Vec::from_iter(members.iter().map(url)), Some(options)).await?))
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

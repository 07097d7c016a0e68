//! One member of a managed etcd, reached by its pod's address. The calls are those that 3.4 to 3.6 share.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{
    AlarmAction, AlarmOptions, AlarmType, Certificate, Client, CompactionOptions, ConnectOptions, DeleteOptions,
    Identity, KeyValue, MemberAddOptions, TlsOptions,
};

use crate::api::Etcd;
use crate::api::names::{self, port};
use crate::clients::calls;
use crate::clients::credentials::Credentials;
use crate::clients::error::{Error, Result, within};
use crate::m3::keys;
use crate::plan::{EtcdAnswer, ListedMember};

const PROBE_DEADLINE: Duration = Duration::from_millis(1500);
const DEADLINE: Duration = Duration::from_secs(10);
/// What etcd says of a change that it will take a moment later.
const NOT_YET: [&str; 5] = [
    "unhealthy cluster",
    "in sync with leader",
    "member not found",
    "Peer URLs already exists",
    "not enough started members",
];

#[derive(Clone)]
pub struct Member {
    client: Arc<Client>,
    cluster: String,
    pod: String,
}

impl Member {
    /// It dials at the first call.
    pub async fn connect(cluster: &str, index: u32, ip: &str, credentials: &Credentials) -> Result<Self> {
        let pod = names::etcd_pod(cluster, index);
        let address = SocketAddr::new(ip.parse::<IpAddr>().map_err(|error| Error::failed(&pod, &error))?, port::ETCD);
        let tls = TlsOptions::new()
            .domain_name(names::etcd_host(cluster, index))
            .ca_certificate(Certificate::from_pem(&credentials.authority))
            .identity(Identity::from_pem(&credentials.certificate, &credentials.key));
        let options = ConnectOptions::new().with_connect_timeout(PROBE_DEADLINE).with_tls(tls);
        let options = options.with_keep_alive(DEADLINE, DEADLINE).with_keep_alive_while_idle(false);
        let client = Client::connect([format!("https://{address}")], Some(options)).await;
        Ok(Self { client: client.map_err(|error| Error::failed(&pod, &error))?.into(), cluster: cluster.into(), pod })
    }

    pub fn pod(&self) -> &str {
        &self.pod
    }

    async fn call<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = std::result::Result<T, etcd_client::Error>>,
    ) -> Result<T> {
        let failed = |error: etcd_client::Error| match &error {
            etcd_client::Error::GRpcStatus(status) if std::error::Error::source(status).is_none() => {
                let said = format!("{}: {}", self.pod, status.message().chars().take(200).collect::<String>());
                if NOT_YET.iter().any(|words| said.contains(words)) { Error::Stale(said) } else { Error::Failed(said) }
            }
            other => Error::failed(&self.pod, other),
        };
        calls::counted(calls::ETCD, within(limit, &self.pod, async { call.await.map_err(failed) })).await
    }

    /// One answer that is lost is not news.
    pub async fn answer(&self) -> Option<EtcdAnswer> {
        match self.ask().await {
            Some(answer) if answer.serves => Some(answer),
            _ => self.ask().await,
        }
    }

    async fn ask(&self) -> Option<EtcdAnswer> {
        let status = self.call(PROBE_DEADLINE, self.client.maintenance_client().status()).await.ok()?;
        let (id, has_leader) = (status.header()?.member_id(), status.leader() != 0);
        let serves = has_leader && !status.is_learner() && self.revision(PROBE_DEADLINE).await.is_ok();
        Some(EtcdAnswer {
            id,
            is_leader: status.leader() == id,
            serves,
            index: if has_leader { 0 } else { status.raft_index() },
            mebibytes: status.db_size().unsigned_abs() >> 20,
            has_space_alarm: status.errors().iter().any(|error| error.contains("NOSPACE")),
        })
    }

    /// By a read that needs a quorum.
    async fn revision(&self, limit: Duration) -> Result<i64> {
        Ok(self.call(limit, self.client.kv_client().get("health", None)).await?.header().map_or(0, |it| it.revision()))
    }

    fn peer_url(&self, index: u32) -> String {
        names::etcd_url(&self.cluster, index, port::ETCD_PEER)
    }

    pub async fn list(&self) -> Result<Vec<ListedMember>> {
        let reply = self.call(2 * PROBE_DEADLINE, self.client.cluster_client().member_list()).await?;
        let listed = reply.members().iter().map(|it| ListedMember {
            id: it.id(),
            member: (0..Etcd::MOST_MEMBERS).find(|index| it.peer_urls().contains(&self.peer_url(*index))),
            is_learner: it.is_learner(),
            has_started: !it.client_urls().is_empty(),
        });
        Ok(listed.collect())
    }

    pub async fn add_learner(&self, index: u32) -> Result<()> {
        let options = Some(MemberAddOptions::new().with_is_learner());
        self.call(DEADLINE, self.client.cluster_client().member_add([self.peer_url(index)], options)).await.map(drop)
    }

    pub async fn promote(&self, id: u64) -> Result<()> {
        self.call(DEADLINE, self.client.cluster_client().member_promote(id)).await.map(drop)
    }

    pub async fn remove(&self, id: u64) -> Result<()> {
        self.call(DEADLINE, self.client.cluster_client().member_remove(id)).await.map(drop)
    }

    /// An alarm that another member still has reason for comes back by itself.
    pub async fn reclaim(&self) -> Result<()> {
        let (revision, physical) = (self.revision(DEADLINE).await?, Some(CompactionOptions::new().with_physical()));
        match self.call(DEADLINE, self.client.kv_client().compact(revision, physical)).await {
            Err(Error::Failed(why)) if why.contains("has been compacted") => {}
            outcome => _ = outcome?,
        }
        let mut maintenance = self.client.maintenance_client();
        self.call(DEADLINE, maintenance.defragment()).await?;
        for alarm in self.call(DEADLINE, maintenance.alarm(AlarmAction::Get, AlarmType::None, None)).await?.alarms() {
            let mut options = AlarmOptions::new();
            options.with_member(alarm.member_id());
            self.call(DEADLINE, maintenance.alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(options))).await?;
        }
        Ok(())
    }

    /// In place of whatever an earlier attempt has left. Nothing reads them yet, so it need not be one step.
    pub async fn take_keys(&self, env: &str, found: &[KeyValue], owner: String) -> Result<()> {
        let mut kv = self.client.kv_client();
        for prefix in keys::prefixes(env) {
            self.call(DEADLINE, kv.delete(prefix, Some(DeleteOptions::new().with_prefix()))).await?;
        }
        for stored in found {
            self.call(DEADLINE, kv.put(stored.key(), stored.value(), None)).await?;
        }
        self.call(DEADLINE, kv.put(keys::owner(env), owner, None)).await.map(drop)
    }
}

//! An etcd process for one scenario, which may therefore hang it, kill it, fill it and take it back in time.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use etcd_client::{AlarmAction, AlarmOptions, AlarmType, CompactionOptions};
use tokio::process::{Child, Command};

use crate::proxy::HUB;
use crate::{Etcd, Lab, eventually, run};

/// Small, so that filling it writes little.
const QUOTA: usize = 16 << 20;
const BALLAST: usize = 128 << 10;

/// Runs until it is dropped.
pub struct OwnEtcd {
    lab: Lab,
    clients: SocketAddr,
    peers: SocketAddr,
    secure: SocketAddr,
    /// The folder with `ca.crt`, `tls.crt` and `tls.key`, if it also listens at `secure`.
    certificates: Option<PathBuf>,
    process: Option<Child>,
}

impl OwnEtcd {
    pub async fn new(lab: &Lab) -> Result<Self> {
        let [clients, peers, secure] = {
            let free = [TcpListener::bind((HUB, 0))?, TcpListener::bind((HUB, 0))?, TcpListener::bind((HUB, 0))?];
            [free[0].local_addr()?, free[1].local_addr()?, free[2].local_addr()?]
        };
        let mut etcd = Self { lab: lab.clone(), clients, peers, secure, certificates: None, process: None };
        etcd.start().await?;
        Ok(etcd)
    }

    pub fn address(&self) -> SocketAddr {
        self.clients
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.clients)
    }

    fn folder(&self) -> PathBuf {
        self.lab.state().join(format!("etcd-{}", self.lab.namespace()))
    }

    /// On the data that it had.
    pub async fn start(&mut self) -> Result<()> {
        self.lab.note(&format!("starting etcd at {}", self.clients));
        let log = self.lab.state().join(format!("logs/etcd-{}.log", self.lab.namespace()));
        let log = File::options().create(true).append(true).open(log)?;
        let mut command = Command::new("etcd");
        let mut urls = self.url();
        if let Some(folder) = &self.certificates {
            urls += &format!(",{}", self.secure_url());
            command.args([
                "--client-cert-auth",
                "--trusted-ca-file=ca.crt",
                "--cert-file=tls.crt",
                "--key-file=tls.key",
            ]);
            command.current_dir(folder);
        }
        command.args(["--listen-client-urls", &urls, "--advertise-client-urls", &self.url()]);
        command.args(["--listen-peer-urls", &format!("http://{}", self.peers)]).arg("--data-dir").arg(self.folder());
        command.arg(format!("--quota-backend-bytes={QUOTA}"));
        self.process = Some(command.stdout(log.try_clone()?).stderr(log).kill_on_drop(true).spawn()?);
        eventually("etcd to answer", async || Etcd::connect(&[self.url()]).await?.keys("none").await.map(drop)).await
    }

    /// Where it demands a client certificate, once it has been secured.
    pub fn secure_url(&self) -> String {
        format!("https://{}", self.secure)
    }

    /// Restarts it with these certificates. The harness goes on using the plain port.
    pub async fn secure(&mut self, certificates: PathBuf) -> Result<()> {
        self.certificates = Some(certificates);
        self.kill().await?;
        self.start().await
    }

    /// Starts it again with no data, and its revisions from the beginning.
    pub async fn lose(&mut self) -> Result<()> {
        self.kill().await?;
        std::fs::remove_dir_all(self.folder())?;
        self.start().await
    }

    fn snapshot(&self) -> String {
        format!("{}.db", self.folder().display())
    }

    pub async fn save_snapshot(&self) -> Result<()> {
        run("etcdctl", &["--endpoints", &self.url(), "snapshot", "save", &self.snapshot()], "").await.map(drop)
    }

    /// Starts a new etcd at the same address, from the last snapshot.
    pub async fn restore_snapshot(&mut self) -> Result<()> {
        self.kill().await?;
        std::fs::remove_dir_all(self.folder())?;
        let folder = format!("--data-dir={}", self.folder().display());
        // From 3.6 on, only etcdutl can.
        let program = if run("etcdutl", &["version"], "").await.is_ok() { "etcdutl" } else { "etcdctl" };
        run(program, &["snapshot", "restore", &self.snapshot(), &folder], "").await?;
        self.start().await
    }

    /// Writes until it has reached its quota and refuses.
    pub async fn fill(&self) -> Result<()> {
        let mut client = Etcd::connect(&[self.url()]).await?.client();
        // The size that it goes by lags behind the writes.
        for _ in 0..4 * QUOTA / BALLAST {
            match client.put("ballast", vec![0; BALLAST], None).await {
                Err(error) if error.to_string().contains("database space exceeded") => return Ok(()),
                outcome => drop(outcome?),
            }
        }
        bail!("etcd took many times its quota")
    }

    /// Undoes `fill`, by the steps in etcd's manual.
    pub async fn make_room(&self) -> Result<()> {
        let mut client = Etcd::connect(&[self.url()]).await?.client();
        let header = client.delete("ballast", None).await?.take_header().context("no header")?;
        client.compact(header.revision(), Some(CompactionOptions::new().with_physical())).await?;
        client.defragment().await?;
        let mut member = AlarmOptions::new();
        member.with_member(header.member_id());
        client.alarm(AlarmAction::Deactivate, AlarmType::Nospace, Some(member)).await?;
        Ok(())
    }

    pub async fn kill(&mut self) -> Result<()> {
        self.lab.note("killing etcd");
        Ok(self.process.take().context("etcd does not run")?.kill().await?)
    }

    pub async fn pause(&self) -> Result<()> {
        self.signal("STOP").await
    }

    pub async fn resume(&self) -> Result<()> {
        self.signal("CONT").await
    }

    async fn signal(&self, signal: &str) -> Result<()> {
        let pid = self.process.as_ref().and_then(Child::id).context("etcd does not run")?;
        self.lab.note(&format!("sending SIG{signal} to etcd"));
        run("sh", &["-c", &format!("kill -s {signal} {pid}")], "").await.map(drop)
    }

    /// Drops the history of every write so far.
    pub async fn compact(&self) -> Result<()> {
        let mut client = Etcd::connect(&[self.url()]).await?.client();
        let revision = client.put("compacted", "", None).await?.header().context("no header")?.revision();
        client.compact(revision, Some(CompactionOptions::new().with_physical())).await?;
        Ok(())
    }
}

impl Drop for OwnEtcd {
    fn drop(&mut self) {
        drop(self.process.take());
        // Whatever is left goes with the lab.
        std::fs::remove_dir_all(self.folder()).ok();
        std::fs::remove_file(self.snapshot()).ok();
    }
}

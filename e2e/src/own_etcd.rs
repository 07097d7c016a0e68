//! An etcd process for one scenario, which may therefore hang it, kill it and compact it.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context, Result};
use etcd_client::CompactionOptions;
use tokio::process::{Child, Command};

use crate::proxy::HUB;
use crate::{Etcd, Lab, eventually, run};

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
    }
}

//! An S3 server for one scenario. Every client is given its keys and its endpoint, so none looks for a cloud identity.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::proxy::HUB;
use crate::{Lab, eventually, run};

/// MinIO, with the bucket `BUCKET`. It runs until it is dropped.
pub struct ObjectStore {
    address: SocketAddr,
    folder: PathBuf,
    _process: Child,
}

impl ObjectStore {
    pub const BUCKET: &str = "backups";
    pub const KEY: &str = "planted-key-id";
    pub const SECRET: &str = "planted-secret-key";

    pub async fn start(lab: &Lab) -> Result<Self> {
        let address = TcpListener::bind((HUB, 0)).and_then(|it| it.local_addr())?;
        let folder = lab.state().join(format!("s3-{}", lab.namespace()));
        std::fs::create_dir_all(folder.join("data"))?;
        let log = File::create(folder.join("log"))?;
        // It reads /proc/self, and the lab's /proc knows only the lab's own processes.
        let mut command = Command::new("unshare");
        command
            .args(["--mount-proc", "minio", "server", "--quiet", "--address", &address.to_string(), "--certs-dir"])
            .arg(folder.join("certs"))
            .arg(folder.join("data"));
        command.envs([("MINIO_ROOT_USER", Self::KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off"), ("MINIO_CI_CD", "1")]);
        let process =
            command.stdout(log.try_clone()?).stderr(log).kill_on_drop(true).spawn().context("starting minio")?;
        let store = Self { address, folder, _process: process };
        eventually("the S3 server", async || store.rclone("mkdir", &[&store.remote("")], "").await).await?;
        Ok(store)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The fields of a spec that lead to this prefix, with the Secret `login`.
    pub fn place(&self, prefix: &str) -> Value {
        json!({"destination": format!("s3://{}/{prefix}", Self::BUCKET), "endpoint": self.url(), "secretName": "login"})
    }

    pub async fn give_login(lab: &Lab, secret: &str) -> Result<()> {
        let keys = json!({"AWS_ACCESS_KEY_ID": Self::KEY, "AWS_SECRET_ACCESS_KEY": secret});
        lab.apply_object(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": keys}),
        )
        .await
        .map(drop)
    }

    /// A path in the bucket, as rclone takes it.
    pub fn remote(&self, path: &str) -> String {
        let login = format!("access_key_id={},secret_access_key={}", Self::KEY, Self::SECRET);
        format!(":s3,provider=Minio,endpoint='{}',{login}:{}/{path}", self.url(), Self::BUCKET)
    }

    pub async fn rclone(&self, command: &str, arguments: &[&str], input: &str) -> Result<String> {
        // rclone refuses to start with a bundle of the caller's.
        let program =
            ["-u", "AWS_CA_BUNDLE", "rclone", "--config=/dev/null", "--retries=1", "--low-level-retries=1", command];
        run("env", &[&program, arguments].concat(), input).await
    }

    /// The objects under a prefix, with their sizes.
    pub async fn objects(&self, prefix: &str) -> Result<Vec<(String, usize)>> {
        let listed =
            self.rclone("lsf", &["--recursive", "--files-only", "--format=ps", &self.remote(prefix)], "").await?;
        let object = |line: &str| {
            line.split_once(';').and_then(|(key, size)| Some((format!("{prefix}/{key}"), size.parse().ok()?)))
        };
        listed.lines().map(|line| object(line).with_context(|| format!("no object in {line}"))).collect()
    }

    pub async fn read(&self, key: &str) -> Result<String> {
        self.rclone("cat", &[&self.remote(key)], "").await
    }

    pub async fn write(&self, key: &str, content: &str) -> Result<()> {
        self.rclone("rcat", &[&self.remote(key)], content).await.map(drop)
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.folder).ok();
    }
}

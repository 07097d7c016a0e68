//! The operator under test: a process beside the control plane, with an account of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use e2e::{Lab, eventually, run};
use tokio::process::{Child, Command};

use crate::audit;

pub const USER: &str = "system:serviceaccount:default:operator";
/// The lab has a `/run` of its own.
const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Linux reports processor time in these, whatever its own clock's rate.
const TICK: Duration = Duration::from_millis(10);

pub struct Subject {
    lab: Lab,
    binary: PathBuf,
    log: PathBuf,
    child: Child,
}

async fn prepare(lab: &Lab) -> Result<()> {
    let lab = lab.in_namespace("default");
    lab.kubectl(&["create", "-f", "crd/m3dbclusters.yaml", "-f", "crd/m3dbbackups.yaml"]).await?;
    lab.kubectl(&["create", "serviceaccount", "operator"]).await?;
    let account = "--serviceaccount=default:operator";
    lab.kubectl(&["create", "clusterrolebinding", "operator", "--clusterrole=cluster-admin", account]).await?;
    let token = lab.kubectl(&["create", "token", "operator", "--duration=24h"]).await?;
    let folder = Path::new(ACCOUNT);
    fs::create_dir_all(folder)?;
    fs::write(folder.join("token"), token.trim())?;
    fs::write(folder.join("namespace"), lab.namespace())?;
    fs::copy(lab.state().join("ca.crt"), folder.join("ca.crt"))?;
    eventually("the CRD", async || lab.kubectl(&["get", "m3dbclusters"]).await).await.map(drop)
}

/// Returns once it watches the clusters. It gets no flags, and finds the API server as it would in a pod.
async fn launch(lab: &Lab, binary: &Path, log: &Path) -> Result<Child> {
    let (began, log) = (SystemTime::now(), File::options().create(true).append(true).open(log)?);
    let mut command = Command::new(binary);
    command.env_clear().env("HOME", lab.state());
    command.env("KUBERNETES_SERVICE_HOST", "10.88.0.1").env("KUBERNETES_SERVICE_PORT", "6443");
    command.stdout(log.try_clone()?).stderr(log).kill_on_drop(true);
    let child = command.spawn().with_context(|| format!("starting {}", binary.display()))?;
    eventually("the operator to watch its clusters", async || {
        let requests = audit::requests_since(lab, began).await?;
        ensure!(requests.iter().any(|it| it.verb == "watch" && it.resource == "m3dbclusters"), "it does not yet");
        Ok(())
    })
    .await?;
    Ok(child)
}

/// One field of a process's status.
pub fn mebibytes(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("it has exited")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

impl Subject {
    pub async fn start(lab: &Lab, binary: &Path, log: &Path) -> Result<Self> {
        prepare(lab).await?;
        Ok(Self { child: launch(lab, binary, log).await?, lab: lab.clone(), binary: binary.into(), log: log.into() })
    }

    pub async fn restart(&mut self) -> Result<()> {
        run("kill", &[&self.pid()?.to_string()], "").await?;
        self.child.wait().await?;
        self.child = launch(&self.lab, &self.binary, &self.log).await?;
        Ok(())
    }

    /// The plugin is expected there too.
    pub fn folder(&self) -> Result<&Path> {
        self.binary.parent().context("the operator's file is in no folder")
    }

    fn pid(&self) -> Result<u32> {
        self.child.id().context("the operator has exited")
    }

    /// Resident, with the pages of its own program and of shared libraries.
    pub fn memory(&self) -> Result<f64> {
        mebibytes(self.pid()?, "VmRSS:")
    }

    /// Without those pages. The kernel may take them back, which would hide a leak.
    pub fn anonymous_memory(&self) -> Result<f64> {
        mebibytes(self.pid()?, "RssAnon:")
    }

    pub fn peak_memory(&self) -> Result<f64> {
        mebibytes(self.pid()?, "VmHWM:")
    }

    /// In user and in kernel mode, since it started.
    pub fn processor_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid()?))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(TICK * fields.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
    }

    pub async fn connections_to(&self, port: u16) -> Result<usize> {
        let sockets = run("ss", &["-Htnp", "state", "established", &format!("dport = :{port}")], "").await?;
        Ok(sockets.matches(&format!("pid={},", self.pid()?)).count())
    }

    /// The sum of the series that begin with `series`, after the prefix that all have.
    pub async fn metric(&self, series: &str) -> Result<f64> {
        let scrape = crate::follower::http()?.get("http://127.0.0.1:8080/metrics").send().await?.text().await?;
        let lines = scrape.lines().filter_map(|line| line.strip_prefix("m3db_operator_")?.strip_prefix(series));
        let values: Vec<f64> = lines.filter_map(|rest| rest.rsplit(' ').next()?.parse().ok()).collect();
        ensure!(!values.is_empty(), "the operator has no metric {series}");
        Ok(values.iter().sum())
    }
}

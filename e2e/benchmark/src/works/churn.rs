//! Whole lives of clusters, one after another, to see whether memory is left behind.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use e2e::{Kind, Lab, NEXT_IMAGE, Pod, eventually};
use serde_json::json;

use super::hollow_manifest;
use crate::figures::Figures;
use crate::subject::Subject;

const STANDING_CLUSTERS: usize = 10;
const SAMPLES: u32 = 6;

pub async fn run(lab: &Lab, subject: &Subject, figures: &Figures, minutes: usize) -> Result<()> {
    for number in 0..STANDING_CLUSTERS {
        lab.create(&hollow_manifest(&format!("standing{number}"), 1)).await?;
    }
    let (began, length) = (Instant::now(), Duration::from_secs(60 * minutes as u64));
    let mut lives = 0;
    for sample in 1..=SAMPLES {
        let due = length * sample / SAMPLES;
        while began.elapsed() < due {
            live(lab, &format!("c{lives}")).await?;
            lives += 1;
        }
        figures
            .mebibytes(&format!("anonymous memory after {} min", due.as_secs() / 60), subject.anonymous_memory()?)?;
    }
    figures.put("lives", lives)
}

/// Each has a name of its own, so that anything kept by name would add up.
async fn live(lab: &Lab, name: &str) -> Result<()> {
    let cluster = lab.create(&hollow_manifest(name, 1).spec(json!({"rollout": {"trigger": "Automatic"}}))).await?;
    cluster.resize(&[2, 1, 1]).await?;
    cluster.wait_ready().await?;
    cluster.patch(json!({"image": NEXT_IMAGE})).await?;
    cluster.wait_ready().await?;

    let before = cluster.each_pod(Pod::host_id).await?;
    lab.api(Kind::Pod).delete(&format!("{name}-rep1-0"), &Default::default()).await?;
    eventually("the pod to be replaced", async || {
        let now = cluster.each_pod(Pod::host_id).await?;
        ensure!(now.len() == before.len() && now != before && !now.contains(&String::new()), "it is not yet");
        Ok(())
    })
    .await?;

    cluster.resize(&[1, 1, 1]).await?;
    cluster.wait_ready().await?;
    cluster.delete().await?;
    // This outlives its cluster, and is cached for as long as it exists.
    lab.kubectl(&["delete", "configmap", &format!("m3db-backup-{name}")]).await.map(drop)
}

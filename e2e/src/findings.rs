//! Waiting for a cluster's status to name something.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Cluster, Kind, eventually, items, key, text};

impl Cluster {
    /// Waits for a blocker at this gate whose object or message has all these words, and returns it.
    pub async fn wait_blocker_naming(&self, gate: &str, words: &[&str]) -> Result<Value> {
        let names_all = |blocker: &&Value| {
            let said = format!("{} {}", text(&blocker["object"]), text(&blocker["message"]));
            blocker["gate"] == gate && words.iter().all(|word| said.contains(word))
        };
        let what = format!("blocked at {gate}, naming {words:?}");
        self.wait_status(&what, |status| items(&status["blockers"]).iter().find(names_all).cloned()).await
    }

    /// Waits until some notice has these words, or until none has.
    pub async fn wait_notice(&self, words: &str, is_shown: bool) -> Result<()> {
        let what = format!("{} notice of {words:?}", if is_shown { "a" } else { "no" });
        let shows = |status: &Value| items(&status["notices"]).iter().any(|notice| text(notice).contains(words));
        self.wait_status(&what, |status| (shows(status) == is_shown).then_some(())).await
    }

    /// Waits for a StatefulSet for each group in the spec, and returns them by name.
    pub async fn wait_sets(&self) -> Result<Vec<Value>> {
        let groups = self.get().await?["spec"]["isolationGroups"].as_array().context("no groups")?.len();
        eventually(&format!("the StatefulSets of {}", self.name()), async || {
            let sets = self.lab().list(Kind::StatefulSet, &format!("{}={}", key("cluster"), self.name())).await?;
            ensure!(sets.len() == groups, "there are {} for {groups} groups", sets.len());
            Ok(sets)
        })
        .await
    }
}

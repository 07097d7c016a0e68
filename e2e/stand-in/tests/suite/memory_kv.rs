//! A store with etcd's versions and revisions, in memory.

use anyhow::Result;
use futures::future::BoxFuture;
use stand_in::kv::{Entry, Kv};
use tokio::sync::watch;

/// Every write so far; a revision is a position in it, from 1. `None` is a deletion.
type History = Vec<(String, Option<Entry>)>;

#[derive(Default)]
pub struct MemoryKv(watch::Sender<History>);

fn latest(history: &[(String, Option<Entry>)], key: &str) -> Option<Entry> {
    history.iter().rfind(|write| write.0 == key)?.1.clone()
}

impl MemoryKv {
    pub fn seed(&self, key: &str, version: i64, value: Vec<u8>) {
        self.0.send_modify(|history| {
            let revision = history.len() as i64 + 1;
            history.push((key.to_owned(), Some(Entry { value, version, revision })));
        });
    }

    pub fn now(&self, key: &str) -> Option<Entry> {
        latest(&self.0.borrow(), key)
    }

    pub fn version(&self, key: &str) -> i64 {
        self.now(key).map_or(0, |entry| entry.version)
    }
}

impl Kv for MemoryKv {
    fn get_at<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Option<Entry>>> {
        Box::pin(async move {
            Ok(match revision {
                0 => self.now(key),
                _ => latest(&self.0.borrow()[..revision as usize], key),
            })
        })
    }

    fn put_if<'a>(&'a self, key: &'a str, version: i64, value: Vec<u8>) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let matches = self.version(key) == version;
            if matches {
                self.seed(key, version + 1, value);
            }
            Ok(matches)
        })
    }

    fn delete<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let existed = self.now(key).is_some();
            self.0.send_modify(|history| history.push((key.to_owned(), None)));
            Ok(existed)
        })
    }

    fn newer_than<'a>(&'a self, key: &'a str, revision: i64) -> BoxFuture<'a, Result<Entry>> {
        Box::pin(async move {
            let mut changes = self.0.subscribe();
            loop {
                if let Some(entry) = self.now(key).filter(|entry| entry.revision > revision) {
                    return Ok(entry);
                }
                changes.changed().await?;
            }
        })
    }
}

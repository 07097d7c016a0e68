//! Sample series: what a node answers for a few series, to be compared with what its restored files answer. M3 starts
//! happily on damaged files, so nothing less shows that a backup restores.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::Problem;
use crate::api::duration::SECOND;
use crate::bucket::Result;
use crate::bucket::format::{Hash, Part, Sample};
use crate::m3::files::block_start;
use crate::render::mover::{Namespace, Namespaces};

/// For each namespace and span of time.
const SERIES: usize = 16;
const MOST_MATCHES: usize = 1000;
const MOST_EARLIER_BLOCKS: usize = 512;
/// Requests between two tries. M3's pool has 32,768 contexts by default.
const WARMING_ROUNDS: [u32; 4] = [512, 8192, 32_768, 262_144];
/// Words of the errors that say nothing about the files.
const BUSY: [&str; 5] = ["bootstrapped", "initialized", "overloaded", "limit", "deadline"];
/// With many blocks it takes hours.
const LONGEST_BOOTSTRAP: Duration = Duration::from_secs(12 * 3600);
const DEADLINE: Duration = Duration::from_secs(60);

pub struct Node {
    client: reqwest::Client,
    url: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    Exact,
    /// The node takes writes, which may be late ones.
    MayHaveMore,
}

#[derive(Deserialize)]
struct Matches {
    results: Vec<Match>,
    exhaustive: bool,
}

#[derive(Deserialize)]
struct Match {
    id: String,
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    value: String,
}

#[derive(Deserialize)]
struct Points {
    datapoints: Vec<Point>,
}

#[derive(Deserialize)]
struct Point {
    timestamp: i64,
    value: f64,
}

/// A block in the middle of the retention, the last that has closed, and all since.
fn spans(namespace: &Namespace, now: i64) -> Vec<(i64, i64)> {
    let (length, start) = (namespace.block_size / SECOND, |time| block_start(time, namespace.block_size));
    let open = start(now - namespace.buffer_past / SECOND);
    let middle = start(now - namespace.retention / SECOND / 2).min(open - length);
    let mut spans = vec![(middle, middle + length), (open - length, open), (open, now)];
    spans.dedup();
    spans
}

/// The blocks before the last that has closed, newest first. One of them has the data of a namespace that has gone quiet.
fn earlier_blocks(namespace: &Namespace, now: i64) -> impl Iterator<Item = (i64, i64)> {
    let (length, oldest) = (namespace.block_size / SECOND, now - namespace.retention / SECOND);
    let open = block_start(now - namespace.buffer_past / SECOND, namespace.block_size);
    let starts = (2..).map(move |back| open - back * length).take(MOST_EARLIER_BLOCKS);
    starts.take_while(move |start| *start >= oldest).map(move |start| (start, start + length))
}

impl Node {
    pub fn new(url: &str) -> Result<Self> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build();
        Ok(Self { client: client.map_err(|error| Problem::passing(error.to_string()))?, url: url.into() })
    }

    /// M3 panics at a read that draws a context which its pool has never lent out, and any request uses up one of those.
    /// A query panics before it takes any lock, so one goes first. After one that is answered, the pool has none left.
    pub async fn warm_up(&self) -> Result<()> {
        let mut rounds = WARMING_ROUNDS.into_iter();
        loop {
            let nothing = json!({"nameSpace": "", "query": {"all": {}}, "rangeStart": 0, "rangeEnd": 0});
            let Err(problem) = self.ask::<Value>("query", nothing).await else { return Ok(()) };
            for _ in 0..rounds.next().ok_or(problem)? {
                self.health().await.map_err(|error| self.silence(error))?;
            }
        }
    }

    fn silence(&self, error: reqwest::Error) -> Problem {
        Problem::passing(format!("the node does not answer on {}: {}", self.url, error.without_url()))
    }

    async fn health(&self) -> reqwest::Result<Value> {
        self.client.get(format!("{}/health", self.url)).send().await?.json().await
    }

    /// The inner error is the node's own answer.
    async fn ask<T: DeserializeOwned>(&self, route: &str, question: Value) -> Result<std::result::Result<T, String>> {
        let silent = |error| self.silence(error);
        let reply = self.client.post(format!("{}/{route}", self.url)).json(&question).send().await.map_err(silent)?;
        let body = reply.bytes().await.map_err(silent)?;
        Ok(serde_json::from_slice(&body).map_err(|_| String::from_utf8_lossy(&body).chars().take(300).collect()))
    }

    pub async fn wait_bootstrapped(&self) -> Result<()> {
        let began = Instant::now();
        while !self.health().await.is_ok_and(|it| it["bootstrapped"] == true) {
            if began.elapsed() > LONGEST_BOOTSTRAP {
                return Err(Problem::refused("the scratch node has not bootstrapped in 12 hours"));
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Ok(())
    }

    async fn matches(
        &self,
        namespace: &str,
        query: Value,
        (from, to): (i64, i64),
        limit: usize,
    ) -> Result<std::result::Result<Matches, String>> {
        let question = json!({"nameSpace": namespace, "query": query, "rangeStart": from, "rangeEnd": to, "limit": limit, "noData": true});
        self.ask("query", question).await
    }

    /// How many there are, and their digest.
    async fn points(
        &self,
        namespace: &str,
        id: &str,
        (from, to): (i64, i64),
    ) -> Result<std::result::Result<(usize, Hash), String>> {
        let question = json!({"nameSpace": namespace, "id": id, "rangeStart": from, "rangeEnd": to});
        Ok(self.ask("fetch", question).await?.map(|Points { mut datapoints }| {
            // M3 answers with whole blocks.
            datapoints.retain(|it| (from..to).contains(&it.timestamp));
            let bytes = datapoints.iter().flat_map(|it| [it.timestamp.to_le_bytes(), it.value.to_le_bytes()]);
            (datapoints.len(), Hash::of(&bytes.flatten().collect::<Vec<_>>()))
        }))
    }

    /// With the last refusal. M3 refuses what it cannot put into JSON, such as a NaN, and anything when it is overloaded.
    pub async fn pick_samples(&self, namespaces: &Namespaces, now: i64) -> Result<(Vec<Sample>, String)> {
        let (mut samples, mut refusal) = (Vec::new(), String::new());
        for (name, namespace) in namespaces.iter().filter(|(_, it)| it.index_block_size.is_some()) {
            let (usual, before) = (spans(namespace, now), samples.len());
            for (position, (from, to)) in usual.iter().copied().chain(earlier_blocks(namespace, now)).enumerate() {
                if position >= usual.len() && samples.len() > before {
                    break;
                }
                // The index knows only blocks, and may begin with series that are newer than the span.
                let found = self.matches(name, json!({"all": {}}), (from, to), MOST_MATCHES).await?;
                let enough = samples.len() + SERIES;
                for Match { id, tags } in found.map(|it| it.results).map_err(|said| refusal = said).unwrap_or_default()
                {
                    if samples.len() == enough {
                        break;
                    }
                    let answer = self.points(name, &id, (from, to)).await?.map_err(|said| refusal = said);
                    let Ok((points @ 1.., digest)) = answer else { continue };
                    let tags = tags.into_iter().map(|tag| (tag.name, tag.value)).collect();
                    samples.push(Sample {
                        namespace: name.clone(),
                        id,
                        tags,
                        from,
                        to,
                        points,
                        digest,
                        is_flushed: false,
                    });
                }
            }
        }
        Ok((samples, refusal))
    }

    /// Of one that has had a late write meanwhile, nobody can tell what the copy has.
    pub async fn drop_changed(&self, part: &mut Part) -> Result<()> {
        for it in std::mem::take(&mut part.samples) {
            let answer =
                self.points(&it.namespace, &it.id, (it.from, it.to)).await?.map_err(|said| part.refusal = said);
            part.samples.extend((answer == Ok((it.points, it.digest))).then_some(it));
        }
        Ok(())
    }

    /// Fails if the node answers otherwise than it should. Returns false if the series belongs to another node.
    pub async fn compare(&self, sample: &Sample, standard: Standard) -> Result<bool> {
        let Sample { namespace, id, points, .. } = sample;
        let found = match self.points(namespace, id, (sample.from, sample.to)).await? {
            Ok(found) if found == (*points, sample.digest) => return Ok(true),
            Ok((found, _)) if found > *points && standard == Standard::MayHaveMore => return Ok(true),
            Ok((found, _)) if found == *points => "other values".into(),
            Ok((found, _)) => format!("{found} points"),
            Err(said) if said.contains("not responsible for shard") && standard == Standard::MayHaveMore => {
                return Ok(false);
            }
            Err(said) if BUSY.iter().any(|word| said.contains(word)) => {
                return Err(Problem::passing(format!("the node cannot answer now: {said}")));
            }
            Err(said) => format!("the error {said}"),
        };
        Err(Problem::damaged(format!(
            "{id} in namespace {namespace} had {points} points, and the restored node has {found}"
        )))
    }

    /// Whether its index has the series, without which no query does.
    pub async fn finds(&self, sample: &Sample) -> Result<bool> {
        let terms: Value =
            sample.tags.iter().map(|(name, value)| json!({"term": {"field": name, "term": value}})).collect();
        let query =
            if sample.tags.is_empty() { json!({"all": {}}) } else { json!({"conjunction": {"queries": terms}}) };
        let found = self.matches(&sample.namespace, query, (sample.from, sample.to), MOST_MATCHES).await?;
        let found = found.map_err(|said| Problem::passing(format!("the node refuses a query: {said}")))?;
        Ok(!found.exhaustive || found.results.iter().any(|it| it.id == sample.id))
    }
}

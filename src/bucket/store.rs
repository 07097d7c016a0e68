//! The few calls that backups need of an object store, with errors that a person can act on and that hold no secret.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};
use regex_lite::Regex;

use crate::api::Problem;

pub type Result<T> = std::result::Result<T, Problem>;

const LONGEST_CAUSE: usize = 300;

/// All under one destination. Keys are relative to it.
pub struct Bucket {
    client: Arc<dyn ObjectStore>,
    prefix: String,
    voice: Voice,
}

pub struct Listed {
    /// Within its folder.
    pub name: String,
    pub size: u64,
    /// By the store's clock, in Unix seconds.
    pub modified: i64,
}

struct Voice {
    destination: String,
    secrets: Vec<String>,
}

impl Voice {
    fn problem(&self, error: &Error) -> Problem {
        static STATUS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"status code: (\d+)").ok());
        // The outer layers add the URL, which may be signed.
        let mut cause: &dyn std::error::Error = error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        let text = self.secrets.iter().fold(cause.to_string(), |text, secret| text.replace(secret, "***"));
        let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let status = STATUS.iter().find_map(|pattern| pattern.captures(&text)?[1].parse::<u16>().ok());
        let said = element("Code").map(|code| format!("{code}: {}", element("Message").unwrap_or_default()));
        let said: String = said.as_ref().unwrap_or(&text).chars().take(LONGEST_CAUSE).collect();
        let (at, said) = (&self.destination, said.trim().trim_end_matches(['.', ':']));
        let is_full = status == Some(507) || element("Code").is_some_and(|code| code.contains("Quota"));
        match status {
            _ if is_full => Problem::refused(format!("{at} is full ({said}); make room, or keep fewer backups")),
            Some(401 | 403) => Problem::refused(format!("{at} refuses the credentials ({said})")),
            Some(404) => Problem::refused(format!("the bucket of {at} does not exist ({said}); create it")),
            Some(429 | 503) => Problem::passing(format!("{at} keeps asking for fewer requests ({said})")),
            Some(300..=400) => {
                Problem::refused(format!("{at} refuses the request ({said}); check the region and the endpoint"))
            }
            Some(_) => Problem::passing(format!("{at} fails ({said})")),
            None => Problem::passing(format!("{at} gives no answer that can be used ({said})")),
        }
    }
}

impl Bucket {
    pub(super) fn new(
        client: object_store::Result<Arc<dyn ObjectStore>>,
        prefix: &str,
        destination: &str,
        secrets: Vec<String>,
    ) -> Result<Self> {
        // A parser's complaint may quote a key that it cannot read.
        let unusable = |error: Error| match secrets.iter().any(|it| it.contains('\n') || it.contains('{')) {
            true => format!("the key for {destination} cannot be read"),
            false => secrets
                .iter()
                .fold(format!("{destination} cannot be set up: {error}"), |text, it| text.replace(it, "***")),
        };
        let client = client.map_err(|error| Problem::refused(unusable(error)))?;
        Ok(Self { client, prefix: prefix.into(), voice: Voice { destination: destination.into(), secrets } })
    }

    /// The whole of a store that needs no login.
    pub fn over(client: Arc<dyn ObjectStore>) -> Self {
        Self { client, prefix: String::new(), voice: Voice { destination: "the bucket".into(), secrets: Vec::new() } }
    }

    pub fn destination(&self) -> &str {
        &self.voice.destination
    }

    fn path(&self, key: &str) -> Path {
        Path::from(format!("{}/{key}", self.prefix))
    }

    /// `None` for an object that does not exist, and also if the bucket does not.
    pub async fn get(&self, key: &str, most_bytes: u64) -> Result<Option<Bytes>> {
        let found = match self.client.get(&self.path(key)).await {
            Err(Error::NotFound { .. }) => return Ok(None),
            found => found.map_err(|error| self.voice.problem(&error))?,
        };
        if found.meta.size > most_bytes {
            return Err(Problem::damaged(format!("the object {key} is altered: it is over {most_bytes} bytes long")));
        }
        found.bytes().await.map(Some).map_err(|error| self.voice.problem(&error))
    }

    pub async fn put(&self, key: &str, content: Bytes) -> Result<()> {
        self.client.put(&self.path(key), content.into()).await.map(drop).map_err(|error| self.voice.problem(&error))
    }

    /// Leaves an object that exists as it is.
    pub async fn create(&self, key: &str, content: Bytes) -> Result<()> {
        match self.client.put_opts(&self.path(key), content.into(), PutMode::Create.into()).await {
            Ok(_) | Err(Error::AlreadyExists { .. }) => Ok(()),
            Err(error) => Err(self.voice.problem(&error)),
        }
    }

    pub async fn rename(&self, key: &str, to: &str) -> Result<()> {
        self.client.rename(&self.path(key), &self.path(to)).await.map_err(|error| self.voice.problem(&error))
    }

    pub async fn delete(&self, keys: impl IntoIterator<Item = String>) -> Result<()> {
        let paths: Vec<_> = keys.into_iter().map(|key| Ok(self.path(&key))).collect();
        let mut outcomes = self.client.delete_stream(stream::iter(paths).boxed());
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(self.voice.problem(&error)),
            }
        }
        Ok(())
    }

    /// The objects right in a folder.
    pub fn list(&self, folder: &str) -> impl Stream<Item = Result<Listed>> + use<'_> {
        let folder = self.path(folder);
        let (found, depth) = (self.client.list(Some(&folder)), folder.parts().count() + 1);
        found.map_err(|error| self.voice.problem(&error)).try_filter_map(move |it| {
            let name = it.location.filename().filter(|_| it.location.parts().count() == depth);
            let listed =
                name.map(|name| Listed { name: name.into(), size: it.size, modified: it.last_modified.timestamp() });
            std::future::ready(Ok(listed))
        })
    }

    /// The folders right in a folder.
    pub async fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let found = self.client.list_with_delimiter(Some(&self.path(folder))).await;
        let found = found.map_err(|error| self.voice.problem(&error))?.common_prefixes;
        Ok(found.iter().filter_map(|path| Some(path.filename()?.to_owned())).collect())
    }
}

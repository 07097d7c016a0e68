//! A store in memory. Before each call the world may go on, or the caller may die.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;

/// Returns whether the call goes through.
type Hook = Box<dyn FnMut() -> bool + Send>;

#[derive(Clone, Default)]
pub struct Store {
    pub objects: Arc<InMemory>,
    hook: Arc<Mutex<Option<Hook>>>,
}

impl Store {
    pub fn before_each_call(&self, hook: impl FnMut() -> bool + Send + 'static) {
        *self.hook.lock() = Some(Box::new(hook));
    }

    pub fn die_after(&self, mut calls: u32) {
        self.before_each_call(move || calls.checked_sub(1).map(|left| calls = left).is_some());
    }

    pub fn calm(&self) {
        *self.hook.lock() = None;
    }

    pub async fn keys(&self, prefix: &str) -> Vec<String> {
        let all = self.objects.list(None).map_ok(|it| it.location.to_string()).try_collect::<Vec<_>>().await.unwrap();
        all.into_iter().filter(|key| key.starts_with(prefix)).collect()
    }

    pub async fn read(&self, key: &str) -> Vec<u8> {
        self.objects.get(&key.into()).await.unwrap().bytes().await.unwrap().into()
    }

    pub async fn write(&self, key: &str, content: Vec<u8>) {
        self.objects.put(&key.into(), content.into()).await.unwrap();
    }

    pub async fn lose(&self, key: &str) {
        self.objects.delete(&key.into()).await.unwrap();
    }

    fn call(&self) -> Result<()> {
        let is_alive = self.hook.lock().as_mut().is_none_or(|hook| hook());
        is_alive.then_some(()).ok_or_else(|| Error::Generic { store: "test", source: "the mover has died".into() })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a store in memory")
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

#[async_trait]
impl ObjectStore for Store {
    /// It may also die with the object stored, and the answer lost.
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.call()?;
        let outcome = self.objects.put_opts(location, payload, options).await;
        self.call().and(outcome)
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        panic!("a mover that dies would leave this upload behind")
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.call()?;
        self.objects.get_opts(location, options).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        self.objects.delete_stream(locations.map(move |location| store.call().and(location)).boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.call().map_or_else(|error| stream::iter([Err(error)]).boxed(), |()| self.objects.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call()?;
        self.objects.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call()?;
        self.objects.copy_opts(from, to, options).await
    }
}

//! The Kubernetes API, as JSON. One untyped path for every kind keeps fields that we do not know, and the binary small.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, PatchOperation};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{LocalSubjectAccessReview, SubjectAccessReview};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{
    ConfigMap, Event, Node, ObjectReference, PersistentVolume, PersistentVolumeClaim, Pod, Secret, Service,
    ServiceAccount,
};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions, TypeMeta,
};
use kube::runtime::events::{self, EventType, Recorder};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::calls;
use super::error::{Error, Result, within};
use super::watched::Watched;
use crate::api::{M3DBBackup, M3DBCluster, names};
use crate::plan::{Kind, Target};

const DEADLINE: Duration = Duration::from_secs(10);
const MOST_REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    Planned(Kind),
    Access,
    Account,
    LocalAccess,
    OwnName,
    Event,
    Lease,
    Node,
    StorageClass,
    Volume,
}

impl From<Kind> for Resource {
    fn from(kind: Kind) -> Self {
        Self::Planned(kind)
    }
}

impl Resource {
    fn api<T>(self, client: kube::Client, namespace: Option<&str>) -> Api<T>
    where
        T: kube::Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.describe()),
            None => Api::all_with(client, &self.describe()),
        }
    }

    fn describe(self) -> ApiResource {
        match self {
            Self::Planned(Kind::Cluster) => ApiResource::erase::<M3DBCluster>(&()),
            Self::Planned(Kind::Set) => ApiResource::erase::<StatefulSet>(&()),
            Self::Planned(Kind::Pod) => ApiResource::erase::<Pod>(&()),
            Self::Planned(Kind::Claim) => ApiResource::erase::<PersistentVolumeClaim>(&()),
            Self::Planned(Kind::Service) => ApiResource::erase::<Service>(&()),
            Self::Planned(Kind::Config) => ApiResource::erase::<ConfigMap>(&()),
            Self::Planned(Kind::Budget) => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::Planned(Kind::Deployment) => ApiResource::erase::<Deployment>(&()),
            Self::Planned(Kind::NetworkPolicy) => ApiResource::erase::<NetworkPolicy>(&()),
            Self::Access => ApiResource::erase::<SubjectAccessReview>(&()),
            Self::Account => ApiResource::erase::<ServiceAccount>(&()),
            Self::LocalAccess => ApiResource::erase::<LocalSubjectAccessReview>(&()),
            Self::OwnName => ApiResource::erase::<SelfSubjectReview>(&()),
            Self::StorageClass => ApiResource::erase::<StorageClass>(&()),
            Self::Volume => ApiResource::erase::<PersistentVolume>(&()),
            Self::Event => ApiResource::erase::<Event>(&()),
            Self::Planned(Kind::Job) => ApiResource::erase::<Job>(&()),
            Self::Planned(Kind::Backup) => ApiResource::erase::<M3DBBackup>(&()),
            Self::Planned(Kind::Secret) => ApiResource::erase::<Secret>(&()),
            Self::Lease => ApiResource::erase::<Lease>(&()),
            Self::Node => ApiResource::erase::<Node>(&()),
        }
    }
}

#[derive(Clone)]
pub struct Kubernetes {
    client: kube::Client,
    permits: Arc<Semaphore>,
    requests: Arc<AtomicU32>,
    warnings: Arc<Recorder>,
}

/// One resource in one namespace, or in all.
pub struct Scope<'a> {
    pub api: Api<DynamicObject>,
    resource: Resource,
    kubernetes: &'a Kubernetes,
}

impl Kubernetes {
    pub fn new(client: kube::Client) -> Self {
        let warnings = Recorder::new(client.clone(), names::OPERATOR.into()).into();
        Self { client, warnings, permits: Arc::new(Semaphore::new(MOST_REQUESTS_AT_ONCE)), requests: Arc::default() }
    }

    pub fn with_own_count(&self) -> Self {
        Self { requests: Arc::default(), ..self.clone() }
    }

    /// How many it has made since it was last asked.
    pub fn take_requests(&self) -> u32 {
        self.requests.swap(0, Ordering::Relaxed)
    }

    pub fn own_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// The namespace and the name of the ServiceAccount that we call as.
    pub async fn own_account(&self) -> Result<Option<(String, String)>> {
        let review = self.scope(Resource::OwnName, None).create(json!({"metadata": {}})).await?;
        let user = review.data["status"]["userInfo"]["username"].as_str().unwrap_or_default();
        let account = user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
        Ok(account.map(|(namespace, name)| (namespace.into(), name.into())))
    }

    /// Whether a ServiceAccount may create StatefulSets in this namespace, or with `None` in all.
    pub async fn may_create_sets(&self, (home, name): (&str, &str), namespace: Option<&str>) -> Result<bool> {
        let spec = json!({
            "user": format!("system:serviceaccount:{home}:{name}"),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{home}")],
            "resourceAttributes": {"verb": "create", "group": "apps", "resource": "statefulsets", "namespace": namespace},
        });
        let resource = if namespace.is_some() { Resource::LocalAccess } else { Resource::Access };
        let review =
            self.scope(resource, namespace).create(json!({"metadata": {"namespace": namespace}, "spec": spec})).await?;
        Ok(review.data["status"]["allowed"] == true)
    }

    pub async fn record(&self, event: &events::Event, regarding: &ObjectReference) -> Result<()> {
        // A recorder keeps each event for six minutes to count its repeats, and goes through them all for each new one.
        let recorder = match event.type_ {
            EventType::Warning => Recorder::clone(&self.warnings),
            EventType::Normal => Recorder::new(self.client.clone(), names::OPERATOR.into()),
        };
        self.scope(Resource::Event, None).call(recorder.publish(event, regarding)).await
    }

    pub fn scope(&self, resource: impl Into<Resource>, namespace: Option<&str>) -> Scope<'_> {
        let resource = resource.into();
        Scope { api: resource.api(self.client.clone(), namespace), resource, kubernetes: self }
    }
}

/// The operation that sets a field, whether it exists or not.
pub fn put(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

impl Scope<'_> {
    async fn call<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
        let _permit = self.kubernetes.permits.acquire().await;
        self.kubernetes.requests.fetch_add(1, Ordering::Relaxed);
        let call = within(DEADLINE, "the API server", async {
            request.await.map_err(|error| match error {
                kube::Error::Api(status) => match status.code {
                    404 | 409 => Error::Stale(status.message),
                    // A patch that no longer fits is tested before its version is.
                    422 if status.details.as_ref().is_none_or(|it| it.causes.is_empty())
                        && !status.message.contains("denied") =>
                    {
                        Error::Stale(status.message)
                    }
                    400 | 403 | 413 | 422 => Error::Refused(status.message),
                    _ => Error::Failed(status.message),
                },
                other => Error::failed("the API server", &other),
            })
        });
        calls::counted(calls::KUBERNETES, call).await
    }

    /// A write's reply, with only the parts that a watch has.
    async fn slim(&self, request: impl Future<Output = kube::Result<Watched>>) -> Result<DynamicObject> {
        let (Watched(object), ApiResource { api_version, kind, .. }) =
            (self.call(request).await?, self.resource.describe());
        Ok(DynamicObject { types: Some(TypeMeta { api_version, kind }), ..object })
    }

    pub fn for_watching(&self) -> Api<Watched> {
        self.resource.api(self.api.clone().into_client(), self.api.namespace())
    }

    pub async fn get(&self, name: &str) -> Result<Option<DynamicObject>> {
        self.call(self.api.get_opt(name)).await
    }

    pub async fn list(&self, params: &ListParams) -> Result<Vec<DynamicObject>> {
        Ok(self.call(self.api.list(params)).await?.items)
    }

    /// With only the parts that a watch has.
    pub async fn list_labelled(&self, selector: &str) -> Result<Vec<DynamicObject>> {
        let list = self.call(self.for_watching().list(&ListParams::default().labels(selector))).await?;
        Ok(list.into_iter().map(|Watched(object)| object).collect())
    }

    fn post_params() -> PostParams {
        PostParams { field_manager: Some(names::OPERATOR.into()), ..Default::default() }
    }

    fn patch_params() -> PatchParams {
        PatchParams { field_manager: Some(names::OPERATOR.into()), ..Default::default() }
    }

    pub async fn create(&self, object: Value) -> Result<DynamicObject> {
        self.post(object, Self::post_params()).await
    }

    /// A dry run.
    pub async fn try_creating(&self, object: Value) -> Result<DynamicObject> {
        self.post(object, PostParams { dry_run: true, ..Self::post_params() }).await
    }

    async fn post(&self, object: Value, params: PostParams) -> Result<DynamicObject> {
        let request = kube::core::Request::new(self.api.resource_url()).create(&params, object.to_string().into());
        drop(object);
        let request = request.map_err(|error| Error::failed("cannot form the request", &error))?;
        self.slim(self.kubernetes.client.request(request)).await
    }

    pub async fn replace(&self, name: &str, object: &DynamicObject) -> Result<DynamicObject> {
        self.call(self.api.replace(name, &Self::post_params(), object)).await
    }

    fn tied_to(target: &Target, mut patch: Value) -> Patch<Value> {
        patch["metadata"]["resourceVersion"] = target.version.to_string().into();
        Patch::Merge(patch)
    }

    pub async fn merge(&self, target: &Target, patch: Value) -> Result<DynamicObject> {
        self.slim(self.for_watching().patch(&target.name, &Self::patch_params(), &Self::tied_to(target, patch))).await
    }

    pub async fn merge_status(&self, target: &Target, patch: Value) -> Result<DynamicObject> {
        self.slim(self.for_watching().patch_status(&target.name, &Self::patch_params(), &Self::tied_to(target, patch)))
            .await
    }

    /// Lists such as the conditions are merged by their keys.
    pub async fn merge_status_lists(&self, target: &Target, mut patch: Value) -> Result<DynamicObject> {
        patch["metadata"]["resourceVersion"] = target.version.to_string().into();
        self.slim(self.for_watching().patch_status(&target.name, &Self::patch_params(), &Patch::Strategic(patch))).await
    }

    /// JSON Patch, for replacing a part whole.
    pub async fn edit(&self, target: &Target, mut operations: Vec<PatchOperation>) -> Result<DynamicObject> {
        operations.push(put(&["metadata", "resourceVersion"], target.version.to_string().into()));
        let patch = Patch::Json::<Value>(json_patch::Patch(operations));
        self.slim(self.for_watching().patch(&target.name, &Self::patch_params(), &patch)).await
    }

    /// The object as it is now, unless it went at once.
    pub async fn delete(&self, target: &Target, at_once: bool) -> Result<Option<DynamicObject>> {
        self.delete_as(
            target,
            DeleteParams { grace_period_seconds: at_once.then_some(0), ..DeleteParams::background() },
        )
        .await
    }

    /// A disruption budget that allows none just now is no failure.
    pub async fn evict(&self, target: &Target) -> Result<()> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": target.name},
            "deleteOptions": {"preconditions": {"uid": target.uid}},
        });
        let params = Self::post_params();
        let request = async {
            match self.api.create_subresource::<_, Value>("eviction", &target.name, &params, &eviction).await {
                Err(kube::Error::Api(status)) if status.code == 429 => Ok(Err(Error::Stale(status.message))),
                outcome => outcome.map(|_| Ok(())),
            }
        };
        self.call(request).await?
    }

    /// Of a ServiceAccount.
    pub async fn token_of(&self, name: &str, life: Duration) -> Result<String> {
        let spec = json!({"expirationSeconds": life.as_secs()});
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec});
        let reply: Value =
            self.call(self.api.create_subresource("token", name, &Self::post_params(), &request)).await?;
        reply["status"]["token"]
            .as_str()
            .map(String::from)
            .ok_or_else(|| Error::Failed("the reply has no token".into()))
    }

    /// Deletes it, and leaves what it owns.
    pub async fn orphan(&self, target: &Target) -> Result<Option<DynamicObject>> {
        self.delete_as(target, DeleteParams::orphan()).await
    }

    async fn delete_as(&self, target: &Target, params: DeleteParams) -> Result<Option<DynamicObject>> {
        let preconditions =
            Preconditions { uid: Some(target.uid.clone()), resource_version: Some(target.version.to_string()) };
        Ok(self.call(self.api.delete(&target.name, &params.preconditions(preconditions))).await?.left())
    }
}

//! What the page can ask for.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};

use super::buttons::{self, Button, Consent};
use super::{cluster, feed, files, list, records};
use crate::cli::arguments::object_name;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::session::Session;

pub struct Console {
    pub session: Session,
    pub context: String,
    /// Otherwise it shows only the session's namespace.
    pub everywhere: bool,
    pub is_read_only: bool,
}

type Shared = State<Arc<Console>>;

pub fn all(console: Console) -> Router {
    let reading = Router::new()
        .route("/api/about", get(about))
        .route("/api/clusters", get(clusters))
        .route("/api/clusters/{namespace}/{name}", get(one_cluster))
        .route("/api/clusters/{namespace}/{name}/history", get(history))
        .route("/api/clusters/{namespace}/{name}/log", get(log));
    let acting = Router::new()
        .route("/api/clusters/{namespace}/{name}/preview", post(preview))
        .route("/api/clusters/{namespace}/{name}/act", post(act));
    let api = if console.is_read_only { reading } else { reading.merge(acting) };
    api.with_state(Arc::new(console)).merge(files::routes())
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, self.message).into_response()
    }
}

/// The cluster in the path, with a session in its namespace.
struct Named(Session, String);

/// Names go into the API server's URLs.
fn checked(field: &str, name: &str) -> Result<String> {
    object_name(name).map_err(|how| Failure::new(format!("the {field} is no name: {how}")))
}

impl FromRequestParts<Arc<Console>> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        let Path((namespace, name)) = Path::<(String, String)>::from_request_parts(parts, console).await?;
        if !console.everywhere && namespace != console.session.namespace {
            return fail(format!("this console shows only namespace {}", console.session.namespace));
        }
        Ok(Self(console.session.within(&checked("namespace", &namespace)?), checked("cluster", &name)?))
    }
}

async fn about(State(console): Shared) -> Json<Value> {
    let namespace = (!console.everywhere).then_some(&console.session.namespace);
    Json(json!({"context": console.context, "namespace": namespace, "isReadOnly": console.is_read_only}))
}

#[derive(Deserialize)]
struct Filter {
    #[serde(default)]
    labels: String,
}

async fn clusters(State(console): Shared, Query(Filter { labels }): Query<Filter>) -> Response {
    feed::respond(move |page| list::follow(console.session.clone(), console.everywhere, labels, page))
}

async fn one_cluster(State(console): Shared, named: Result<Named>) -> Response {
    feed::respond(move |page| async move {
        let Named(session, name) = named?;
        cluster::follow(session, name, console.is_read_only, page).await
    })
}

async fn history(Named(session, name): Named) -> Result<Json<Value>> {
    records::history(&session, &name).await.map(Json)
}

#[derive(Deserialize)]
struct Log {
    pod: String,
    previous: bool,
}

async fn log(Named(session, name): Named, Query(Log { pod, previous }): Query<Log>) -> Result<Json<String>> {
    records::log(&session, &name, &checked("pod", &pod)?, previous).await.map(Json)
}

async fn preview(Named(session, name): Named, Json(button): Json<Button>) -> Result<Json<Value>> {
    buttons::preview(&session, &name, &button).await.map(Json)
}

async fn act(Named(session, name): Named, Json(consent): Json<Consent>) -> Result<Json<String>> {
    // A browser that hangs up must not stop an undo between its writes.
    tokio::spawn(async move { buttons::press(&session, &name, &consent).await }).await?.map(Json)
}

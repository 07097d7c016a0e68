//! What the user's RBAC allows. It only decides which buttons appear: the API server judges each request itself.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::{Api, PostParams};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::feed::{Ending, Page};
use crate::cli::failure::{Failure, Result};
use crate::cli::session::Session;

const GROUP: &str = "operator.m3db.io";
pub const ASK_AGAIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rights {
    pub steer: bool,
    pub back_up: bool,
    pub read_logs: bool,
    pub read_revisions: bool,
}

async fn may(session: &Session, attributes: Value) -> Result<bool> {
    let review = serde_json::from_value(json!({"metadata": {}, "spec": {"resourceAttributes": attributes}}))?;
    let api = Api::<SelfSubjectAccessReview>::all(session.client.clone());
    let answer = api.create(&PostParams::default(), &review).await.map_err(Failure::of_watch)?;
    Ok(answer.status.is_some_and(|it| it.allowed))
}

pub async fn may_watch_everywhere(session: &Session) -> Result<bool> {
    may(session, json!({"verb": "watch", "group": GROUP, "resource": "m3dbclusters"})).await
}

pub async fn follow(
    session: &Session,
    name: &str,
    is_read_only: bool,
    known: &Mutex<Option<Rights>>,
    page: &Page,
) -> Ending {
    let namespace = &session.namespace;
    loop {
        let (steer, back_up, read_logs, read_revisions) = tokio::try_join!(
            may(
                session,
                json!({"namespace": namespace, "verb": "patch", "group": GROUP, "resource": "m3dbclusters", "name": name})
            ),
            may(session, json!({"namespace": namespace, "verb": "create", "group": GROUP, "resource": "m3dbbackups"})),
            may(session, json!({"namespace": namespace, "verb": "get", "resource": "pods", "subresource": "log"})),
            may(session, json!({"namespace": namespace, "verb": "get", "resource": "configmaps"})),
        )?;
        *known.lock() = Some(Rights {
            steer: steer && !is_read_only,
            back_up: back_up && !is_read_only,
            read_logs,
            read_revisions,
        });
        page.changed.notify_one();
        tokio::time::sleep(ASK_AGAIN).await;
    }
}

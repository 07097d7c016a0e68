//! The page of one cluster.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::select_all;
use kube::api::DynamicObject;
use kube::runtime::watcher::Config;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::feed::{Ending, Frame, Page, feel_pulse};
use super::map::{self, Layout};
use super::rights::{self, Rights};
use super::watch::Watch;
use super::{buttons, list, records, rollout};
use crate::api::{Blocker, M3DBCluster, Remedy, Tier, names};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::read::summary;
use crate::cli::session::{Session, backup_of, is_about, pod_with_image};
use crate::cli::verdict::Sight;
use crate::cli::{advice, output};
use crate::clients::kubernetes::Resource;
use crate::observe::parse;
use crate::plan::view::{PodView, SetView};
use crate::plan::{BackupView, Kind};

struct Watches {
    cluster: Watch<Arc<M3DBCluster>>,
    sets: Watch<SetView>,
    pods: Watch<(Arc<PodView>, String)>,
    copy: Watch<Result<Arc<Layout>, String>>,
    backups: Watch<BackupView>,
    events: Watch<Arc<DynamicObject>>,
    rights: Mutex<Option<Rights>>,
}

pub async fn follow(session: Session, name: String, is_read_only: bool, page: Page) -> Ending {
    let watches = Watches {
        cluster: Watch::new(),
        sets: Watch::new(),
        pods: Watch::new(),
        copy: Watch::new(),
        backups: Watch::new(),
        events: Watch::new(),
        rights: Mutex::new(None),
    };
    let Watches { cluster, sets, pods, copy, backups, events, rights } = &watches;
    let all = |resource: Resource| (session.scope(resource).api, Config::default());
    let named =
        |kind: Kind, name: &str| (all(kind.into()).0, Config::default().fields(&format!("metadata.name={name}")));
    let owned = |kind: Kind| (all(kind.into()).0, Config::default().labels(&Tier::selector(&name)));
    let ending = select_all([
        cluster.run(named(Kind::Cluster, &name), &page, |it| Some(parse::cluster(it).cluster)).boxed(),
        sets.run(owned(Kind::Set), &page, |it| Some(parse::set(it))).boxed(),
        pods.run(owned(Kind::Pod), &page, |it| Some(pod_with_image(it))).boxed(),
        copy.run(named(Kind::Config, &names::copy(&name)), &page, |it| Some(Layout::of_copy(it))).boxed(),
        backups.run(all(Kind::Backup.into()), &page, |it| backup_of(it, &name)).boxed(),
        events.run(all(Resource::Event), &page, |it| is_about(it, &name).then(|| it.clone().into())).boxed(),
        rights::follow(&session, &name, is_read_only, rights, &page).boxed(),
        page.show(|| watches.draw(&session, &name).transpose()).boxed(),
        feel_pulse(session.scope(Kind::Cluster).api).boxed(),
    ]);
    ending.await.0
}

impl Watches {
    fn draw(&self, session: &Session, name: &str) -> Option<Result<Frame>> {
        let sight = match (self.cluster.all()?.map(|mut all| all.pop()), self.sets.all()?, self.pods.all()?) {
            (Ok(Some(cluster)), Ok(sets), Ok(pods)) => Sight::new(cluster, sets.into_iter(), &pods),
            (Ok(None), ..) => return Some(fail(format!("namespace {} has no M3DBCluster {name}", session.namespace))),
            (Err(why), ..) | (_, Err(why), _) | (.., Err(why)) => return Some(Err(Failure::new(why))),
        };
        let (status, rights) = (sight.status(), (*self.rights.lock())?);
        let layout = self.copy.all()?.and_then(|mut copies| copies.pop().transpose());
        let facts = summary::facts(&sight).into_iter().map(|(label, cell)| json!({"label": label, "value": cell}));
        let tiers = status.coordinators.iter().map(|it| json!([it.revision, it.history]));
        let parts = [
            ("summary", list::row(&sight.cluster)),
            ("facts", facts.collect()),
            ("rights", json!(rights)),
            ("buttons", json!(buttons::offered(&sight, rights))),
            ("blockers", status.blockers.iter().map(|it| blocker(&sight, it, rights)).collect()),
            ("losses", status.losses.iter().map(|it| summary::describe_loss(it)).collect()),
            (
                "notices",
                json!(Vec::from_iter(summary::doubt(status).map(|it| &it.message).into_iter().chain(&status.notices))),
            ),
            ("map", map::draw(&sight, layout)),
            ("rollout", rollout::draw(&sight)),
            ("historyMark", json!([status.revision, status.history, Value::from_iter(tiers)]).to_string().into()),
            ("backups", records::backups(self.backups.all()?)),
            ("events", records::events(self.events.all()?)),
        ];
        Some(Ok(parts.into_iter().map(|(name, part)| (name.into(), part.into())).collect()))
    }
}

fn blocker(sight: &Sight, blocker: &Blocker, rights: Rights) -> Value {
    let button = advice::remedy(sight, blocker).filter(|_| rights.steer);
    let is_a_request =
        matches!(blocker.remedy, Remedy::Other | Remedy::Wait | Remedy::Update | Remedy::Promote | Remedy::Retry);
    json!({
        "reason": (advice::tone(blocker), blocker.reason()),
        "message": blocker.message,
        "advice": output::advice(blocker, button.is_some()),
        "button": button,
        "isForTerminal": !is_a_request,
    })
}

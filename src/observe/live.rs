//! A cluster and its objects, read from the API server itself.

use std::sync::Arc;

use kube::api::ResourceExt;

use super::cache::View;
use super::parse::{self, ClusterView};
use super::{Cache, ClusterKey};
use crate::api::{Tier, names};
use crate::clients::kubernetes::Kubernetes;
use crate::clients::{Error, Result};
use crate::plan::view::{ConfigView, Held};
use crate::plan::{Kind, Objects};

/// Causes before their effects: an admitted eviction before the pods, a pod before its claim, and an update
/// annotation before the spec that it approves.
pub(super) async fn read(
    kubernetes: &Kubernetes,
    cache: &Cache,
    key: &ClusterKey,
) -> Result<(Option<ClusterView>, Objects)> {
    let ClusterKey { namespace, name } = key;
    let scope = |kind: Kind| kubernetes.scope(kind, Some(namespace));
    let list = async |kind: Kind, selector: &str| scope(kind).list_labelled(selector).await;
    let get = async |kind: Kind, name: &str| scope(kind).get(name).await;
    let ours = Tier::selector(name);
    // A set uses any claim of the right name, such as one without labels that a user made beforehand.
    let ours_or_unlabelled = match cache.neighbours(key).join(",") {
        others if others.is_empty() => others,
        others => format!("{} notin ({others})", names::CLUSTER),
    };
    let mut objects = cache.objects(key);
    if !objects.etcd.sets.is_empty() || cache.cluster(key).is_some_and(|it| it.cluster.spec.manages_etcd()) {
        read_record(kubernetes, cache, key, &mut objects).await?;
    }
    let budget_name = names::node_service(name);

    let (budget, sets) = futures::try_join!(get(Kind::Budget, &budget_name), list(Kind::Set, &ours))?;
    let pods = list(Kind::Pod, &ours).await?;
    let (claims, cluster) = futures::try_join!(list(Kind::Claim, &ours_or_unlabelled), get(Kind::Cluster, name))?;
    let (claims, mut others): (Vec<_>, _) = claims
        .into_iter()
        .partition(|claim| claim.labels().get(names::CLUSTER).is_some_and(|it| Tier::cluster_of(it) == name));

    objects.budgets.retain(|known| known.meta.name != budget_name);
    (objects.sets, objects.pods, objects.coordinators, objects.claims) = Default::default();
    (objects.etcd, objects.aggregators) = Default::default();
    for (kind, found) in
        [(Kind::Budget, Vec::from_iter(budget)), (Kind::Set, sets), (Kind::Pod, pods), (Kind::Claim, claims)]
    {
        for object in found {
            cache.learn(kind, &object);
            View::of(kind, &object).add_to(&mut objects);
        }
    }
    let prefix = names::claim(&format!("{name}-rep"));
    others.retain(|claim| claim.name_any().starts_with(&prefix) && !claim.labels().contains_key(names::CLUSTER));
    objects.claims.extend(others.iter().map(|claim| Arc::new(parse::claim(claim))));
    // A missing set must not be taken for a deleted one while the cache lacks its saved form.
    let expected = cluster.as_ref().and_then(|it| it.data["spec"]["replicationFactor"].as_u64()).unwrap_or(0);
    if !objects.pods.is_empty() && (objects.sets.len() as u64) < expected {
        let configs = list(Kind::Config, &ours).await?;
        objects.configs.retain(|config| is_record(config));
        objects.configs.extend(configs.iter().map(parse::config).filter(|config| !is_record(config)).map(Arc::new));
    }
    let cluster = cluster.inspect(|cluster| cache.learn(Kind::Cluster, cluster));
    Ok((cluster.as_ref().map(parse::cluster), objects))
}

fn is_record(config: &ConfigView) -> bool {
    matches!(config.held, Some(Held::Etcd(_)))
}

/// Before the claims, or a member that has joined meanwhile would seem to have lost its own. The Secrets come first, or
/// an earlier record would set them back.
async fn read_record(kubernetes: &Kubernetes, cache: &Cache, key: &ClusterKey, objects: &mut Objects) -> Result<()> {
    let ours = format!("{}={}", names::CLUSTER, Tier::Etcd.cluster_label(&key.name));
    objects.configs.retain(|config| !is_record(config));
    objects.secrets.clear();
    for kind in [Kind::Secret, Kind::Config] {
        let found = match kubernetes.scope(kind, Some(&key.namespace)).list_labelled(&ours).await {
            // Secrets that are withheld look missing, and the refusal to issue them says why.
            Err(Error::Refused(_)) if kind == Kind::Secret => continue,
            found => found?,
        };
        for object in found {
            cache.learn(kind, &object);
            View::of(kind, &object).add_to(objects);
        }
    }
    Ok(())
}

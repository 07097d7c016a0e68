//! Storage classes, read only while a spec asks for other volumes than its sets have.

use std::collections::{BTreeMap, BTreeSet};

use crate::clients::kubernetes::{Kubernetes, Resource};
use crate::plan::{Objects, StorageClass};
use crate::render::Desired;

/// One that cannot be read is left out, and the API server has the last word.
pub async fn classes(
    kubernetes: &Kubernetes,
    desired: Option<&Desired>,
    objects: &Objects,
) -> BTreeMap<String, StorageClass> {
    let mut names = BTreeSet::new();
    for wanted in desired.iter().flat_map(|desired| &desired.groups) {
        let group = Some(wanted.spec.name.as_str());
        if objects.sets.iter().any(|set| set.meta.group() == group && set.fixed.volume != wanted.fixed.volume) {
            let claims = objects.claims.iter().filter(|claim| claim.meta.group() == group);
            names.extend(claims.filter_map(|claim| claim.class.as_deref()).chain(wanted.storage_class()));
        }
    }
    let is_name =
        |name: &&str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
    let mut classes = BTreeMap::new();
    for name in names {
        let found = match is_name(&name) {
            true => kubernetes.scope(Resource::StorageClass, None).get(name).await,
            false => Ok(None),
        };
        let class = found.map(|found| match found {
            Some(class) if class.data["allowVolumeExpansion"] == true => StorageClass::Expandable,
            Some(_) => StorageClass::Fixed,
            None => StorageClass::Absent,
        });
        classes.extend(class.map(|class| (name.to_owned(), class)));
    }
    classes
}

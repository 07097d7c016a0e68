//! Dedicated coordinators, where the simulation has no such thing.

use std::sync::Arc;

use m3db_operator::api::{Gate, names};
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::{Action, Object, Snapshot, plan};
use serde_json::{Value, json};

use crate::settled::{actions, annotated, answers, edited, first_gate, running, settled};

fn dedicated() -> Value {
    json!({"coordinator": {"image": "m3coordinator:1"}})
}

#[test]
fn rules_that_they_would_lack_are_refused_or_if_in_use_named() {
    let downsample = json!({"downsample": {"rules": {"mappingRules": [{"name": "peaks"}]}}});
    let embedded = running(json!({"configOverrides": {"coordinator": downsample}}));
    let without_rules = edited(&embedded, dedicated());
    let refused = forecast(without_rules.clone());
    assert_eq!((refused.blockers[0].gate, refused.end.objects.deployments.len()), (Gate::RulesAreExact, 0));
    assert_eq!(answers(&settled(annotated(without_rules.clone(), names::ACCEPT_RULES, "true"))), "RulesUnused");
    assert_eq!(
        answers(&settled(edited(&without_rules, json!({"coordinator": {"configOverrides": downsample}})))),
        "Complete"
    );
}

#[test]
fn they_get_the_consistency_levels() {
    let levels = json!({"runtimeOptions": {"writeConsistencyLevel": "all", "readConsistencyLevel": "one"}});
    let cluster = edited(&running(dedicated()), levels);
    let mut of_0_15 = cluster.clone();
    Arc::make_mut(&mut of_0_15.objects.deployments[0]).meta.marks.annotations = Default::default();
    let restarts =
        |it: &Snapshot| forecast(it.clone()).steps.iter().any(|step| step.description.contains("restart the"));
    assert_eq!((restarts(&cluster), restarts(&of_0_15)), (true, false));
    assert!(forecast(of_0_15).notices.iter().any(|notice| notice.contains("lacks the consistency levels")));
    let config = cluster.desired.iter().find_map(|it| it.coordinators()).unwrap().config.data.get("m3.yml").unwrap();
    let client = &serde_json::from_str::<Value>(config).unwrap()["clusters"][0]["client"];
    assert_eq!((&client["writeConsistencyLevel"], &client["readConsistencyLevel"]), (&json!("all"), &json!("one")));
}

#[test]
fn every_child_is_adopted() {
    let mut orphaned = running(dedicated());
    let objects = &mut orphaned.objects;
    objects.sets.iter_mut().for_each(|it| Arc::make_mut(it).meta.owner = None);
    objects.services.iter_mut().for_each(|it| Arc::make_mut(it).meta.owner = None);
    objects.configs.iter_mut().for_each(|it| Arc::make_mut(it).meta.owner = None);
    objects.budgets.iter_mut().for_each(|it| Arc::make_mut(it).meta.owner = None);
    objects.deployments.iter_mut().for_each(|it| Arc::make_mut(it).meta.owner = None);
    let but_the_copy = objects.configs.len() - 1;
    let actions = plan(&orphaned).actions;
    assert!(actions.iter().all(|action| matches!(action, Action::Own(_))), "{actions:?}");
    assert_eq!(actions.len(), 3 + 2 + but_the_copy + 2 + 1);
}

#[test]
fn an_image_that_is_edited_by_hand_is_set_back() {
    let mut cluster = running(dedicated());
    Arc::make_mut(&mut cluster.objects.deployments[0]).image = "other".into();
    assert_eq!(actions(&cluster), ["restart the coordinators with the spec, one at a time"]);
}

#[test]
fn while_one_is_down_the_nodes_are_repaired_but_not_updated() {
    let mut cluster = running(dedicated());
    let deployment = Arc::make_mut(&mut cluster.objects.deployments[0]);
    (deployment.available, deployment.is_rolled_out) = (1, false);
    let restarts = |snapshot: Snapshot| forecast(snapshot).steps.iter().flat_map(|step| step.pods.clone()).count();
    assert_eq!(
        (restarts(edited(&cluster, json!({"image": "m3:next"}))), first_gate(&cluster)),
        (0, Some(Gate::CoordinatorsReady))
    );
    let held = forecast(annotated(edited(&cluster, json!({"image": "m3:next"})), names::UPDATE, "enabled")).blockers;
    assert!(held.iter().any(|it| it.message.contains("waits until every coordinator is up")), "{held:?}");
    cluster.objects.claims.remove(0);
    cluster.objects.pods.remove(0);
    assert!(forecast(cluster).steps.iter().any(|step| step.shards > 0));
}

fn selector(snapshot: &Snapshot) -> String {
    let service = snapshot.objects.services.iter().find(|it| it.meta.name.starts_with("m3coordinator")).unwrap();
    service.selector.iter().map(|(_, value)| value).collect::<Vec<_>>().join(",")
}

#[test]
fn a_mistake_in_their_spec_moves_no_traffic() {
    let external = json!({"externalCoordinator": {"selector": {"app": "theirs"}}});
    for (before, mistake) in [(external.clone(), dedicated()), (dedicated(), external)] {
        let cluster = running(before);
        let after = forecast(edited(&cluster, mistake));
        assert_eq!((after.blockers[0].gate, selector(&after.end)), (Gate::SpecValid, selector(&cluster)));
    }
}

#[test]
fn if_they_go_while_the_spec_is_invalid_the_nodes_take_the_traffic() {
    let mut cluster = edited(&running(dedicated()), json!({"replicationFactor": 7}));
    cluster.objects.deployments.clear();
    assert!(selector(&forecast(cluster).end).contains(names::COMPONENT_NODE));
}

#[test]
fn a_mistake_in_their_spec_during_an_upgrade_does_not_make_their_rules_new() {
    let mut cluster = edited(&running(dedicated()), json!({"coordinator": {"image": ""}}));
    Arc::make_mut(&mut cluster.cluster).status.as_mut().unwrap().accepted_rules = None;
    assert_eq!((first_gate(&cluster), plan(&cluster).status.accepted_rules), (Some(Gate::SpecValid), None));
}

#[test]
fn a_damaged_revision_of_theirs_is_stored_again() {
    let mut cluster = running(dedicated());
    let stored = cluster.objects.configs.iter_mut().find(|it| it.meta.name.starts_with("m3db-coordinators")).unwrap();
    let whole = std::mem::take(&mut Arc::make_mut(stored).digest);
    assert!(settled(cluster).objects.configs.iter().any(|it| it.digest == whole));
}

#[test]
fn an_annotation_that_their_controller_has_yet_to_see_leaves_the_cluster_ready() {
    let mut cluster = running(dedicated());
    let deployment = Arc::make_mut(&mut cluster.objects.deployments[0]);
    deployment.is_rolled_out = false;
    let mut pod = (*cluster.objects.pods[0]).clone();
    pod.meta.marks.annotations.insert(names::REVISION, deployment.revision.clone());
    pod.config.clone_from(&deployment.config);
    cluster.objects.coordinators = vec![pod; deployment.replicas as usize].into_iter().map(Arc::new).collect();
    assert_eq!(first_gate(&cluster), None);
    Arc::make_mut(&mut cluster.objects.coordinators[0]).config = "earlier".into();
    assert_eq!(first_gate(&cluster), Some(Gate::CoordinatorsReady));
}

#[test]
fn those_of_0_15_keep_their_reading_of_dollars_until_their_spec_is_edited() {
    let with = |password: &str| json!({"coordinator": {"configOverrides": {"logging": {"fields": {"a": password}}}}});
    let password_after_deletion = |mut cluster: Snapshot| {
        cluster.objects.deployments.clear();
        cluster.objects.configs.retain(|it| !it.meta.name.contains("-coordinator-"));
        let config = plan(&cluster).actions.into_iter().find_map(|action| match action {
            Action::Create(Object::Config { content, .. }) => content.data.get("m3.yml").map(String::from),
            _ => None,
        });
        serde_json::from_str::<Value>(&config.unwrap()).unwrap()["logging"]["fields"]["a"].take()
    };
    // Once escaped, the first password is the second as 0.15 would have written it.
    let ours = settled(edited(&settled(edited(&running(dedicated()), with("pa$word"))), with("pa$$word")));
    assert_eq!(password_after_deletion(ours.clone()), "pa$$$$word");

    let mut inherited = ours.clone();
    inherited.objects.configs.retain(|it| !it.meta.name.starts_with("m3db-coordinators"));
    let deployment = Arc::make_mut(&mut inherited.objects.deployments[0]);
    deployment.meta.marks.annotations = Default::default();
    deployment.config.clone_from(&ours.desired.iter().find_map(|it| it.coordinators()).unwrap().config_name_of_0_15);
    let upgraded = settled(inherited);
    assert!(plan(&upgraded).status.notices.iter().any(|notice| notice.contains("${NAME}")));
    assert_eq!(password_after_deletion(upgraded.clone()), "pa$$word");

    let changed = settled(edited(&upgraded, with("other$$word")));
    assert_eq!(password_after_deletion(changed.clone()), "other$$$$word");
    assert_eq!(password_after_deletion(settled(edited(&changed, with("pa$$word")))), "pa$$word");
}

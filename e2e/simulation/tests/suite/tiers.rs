//! A managed etcd and aggregators.

use simulation::{Edit, Fault, Incident, Manifest, Post, Release, SecondNamespace, TierFault};

use crate::story::Story;

fn with_etcd() -> Manifest {
    Manifest { etcd: Some((Release::Good(1), 3, 2)), ..Manifest::new(3, 1) }
}

fn whole_stack() -> Manifest {
    Manifest { aggregators: Some((Release::Good(1), 1)), second_namespace: SecondNamespace::Listed, ..with_etcd() }
}

fn lose(story: &mut Story, members: std::ops::Range<usize>) -> &mut Story {
    members.fold(story, |story, index| story.fault(Fault::Tier(TierFault::LoseVolume(Post::member(index)))))
}

#[test]
fn a_member_that_loses_its_volume_joins_again_as_a_learner() {
    insta::assert_snapshot!(lose(&mut Story::running(with_etcd()), 1..2).settles_as("Ready").told());
}

#[test]
fn an_etcd_that_is_lost_for_good_is_rebuilt_and_every_tier_restarts() {
    insta::assert_snapshot!(lose(&mut Story::running(whole_stack()), 0..3).settles_as("Ready").told());
}

#[test]
fn the_tiers_are_updated_one_after_another_and_leaders_last() {
    let mut story = Story::running(whole_stack());
    story.edit(Edit::Etcd(Release::Good(2), 3, 2)).edit(Edit::Aggregators(Some((Release::Good(2), 1))));
    insta::assert_snapshot!(story.settles_as("Ready").told());
}

#[test]
fn members_that_are_away_are_waited_for() {
    let mut story = Story::running(with_etcd());
    for index in 0..2 {
        story.fault(Fault::Tier(TierFault::GoAway(Post::member(index))));
    }
    let told = story.settles_as("WaitingForEtcd").told();
    assert!(!told.contains("delete"), "{told}");
    story.fault(Fault::Tier(TierFault::ComeBack)).settles_as("Ready");
}

#[test]
fn a_move_to_the_managed_etcd_waits_for_its_own_consent() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Etcd(Release::Good(1), 3, 2)).approve(1).settles_as("EtcdMoveHeld");
    assert!(!story.told().contains("delete pod"), "{}", story.told());
    story.then(Incident::MoveEtcd).settles_as("Ready");
}

#[test]
fn further_members_are_an_update_of_the_nodes() {
    let mut story = Story::running(with_etcd());
    story.edit(Edit::Etcd(Release::Good(1), 5, 2)).settles_as("UpdatePending").approve(1).settles_as("Ready");
    story.edit(Edit::Etcd(Release::Good(1), 3, 2)).settles_as("Ready");
}

#[test]
fn members_that_wait_to_be_replaced_keep_their_data_while_there_is_no_quorum() {
    let mut story = Story::running(Manifest { etcd: Some((Release::Good(1), 5, 2)), ..with_etcd() });
    for fault in [2, 3, 4].map(|index| TierFault::GoAway(Post::member(index))) {
        story.fault(Fault::Tier(fault));
    }
    for fault in [0, 1].map(|index| TierFault::ConsentToReplace(Post::member(index))) {
        story.fault(Fault::Tier(fault));
    }
    let told = story.settles_as("WaitingForEtcd").told();
    assert!(!told.contains("delete"), "{told}");
    story.fault(Fault::Tier(TierFault::ComeBack)).settles_as("Ready");
}

#[test]
fn a_founding_member_whose_claim_is_deleted_still_gets_a_correction() {
    let mut story = Story::applied(Manifest { etcd: Some((Release::Unpullable, 1, 2)), ..with_etcd() });
    story.settles_as("PodBroken").fault(Fault::Tier(TierFault::DeleteClaim(Post::member(0)))).settles_as("PodBroken");
    story.edit(Edit::Etcd(Release::Good(1), 1, 2)).settles_as("Ready");
}

#[test]
fn a_namespace_waits_until_every_node_is_on_the_managed_etcd() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Etcd(Release::Good(1), 3, 2)).then(Incident::MoveEtcd).until_it_did("copy the cluster's keys");
    let told = story.edit(Edit::SecondNamespace(SecondNamespace::Listed)).settles_as("Ready").told();
    assert!(told.rfind("it is outdated") < told.find("create namespace"), "{told}");
}

//! What bad luck does to these tiers.

use std::fmt;

use m3db_operator::api::names;
use m3db_operator::plan::Kind;

use super::Post;
use crate::manifest::CLUSTER;
use crate::world::{Source, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TierFault {
    DeletePod(Post),
    CrashProcess(Post),
    DeleteSet(Post),
    DeleteClaim(Post),
    LoseVolume(Post),
    WipeDisk(Post),
    DamageDatabase(Post),
    /// Its machine stops, and may come back.
    GoAway(Post),
    ComeBack,
    Fill(Post),
    ConsentToReplace(Post),
    DeleteRecord,
    DeleteSecret {
        of_members: bool,
    },
}

impl World {
    pub fn strike_tier(&mut self, fault: TierFault) {
        let crash = |world: &mut Self, post| world.edit_tier_pod(post, |pod| pod.is_running = false);
        match fault {
            TierFault::DeletePod(post) => self.delete_tier_pod(post),
            TierFault::CrashProcess(post) => crash(self, post),
            TierFault::DeleteSet(post) => self.delete_in_tier(Kind::Set, post),
            TierFault::DeleteClaim(post) => self.delete_in_tier(Kind::Claim, post),
            TierFault::LoseVolume(post) => {
                [Kind::Claim, Kind::Pod].into_iter().for_each(|it| self.delete_in_tier(it, post))
            }
            TierFault::WipeDisk(post) => {
                self.tiers.at(post).data = None;
                crash(self, post);
            }
            TierFault::DamageDatabase(post) => {
                self.tiers.at(post).is_damaged = self.tiers.at(post).data.is_some();
                crash(self, post);
            }
            TierFault::GoAway(post) => {
                self.tiers.at(post).is_away = self.tiers.pod(post).is_some_and(|pod| pod.machine.is_some());
                self.edit_tier_pod(post, |_| {});
            }
            TierFault::ComeBack => {
                for post in Vec::from_iter(self.tiers.places.iter().filter(|(_, it)| it.is_away).map(|(post, _)| *post))
                {
                    self.tiers.at(post).is_away = false;
                    crash(self, post);
                }
            }
            TierFault::Fill(post) => {
                self.touch(Source::Pods);
                self.tiers.at(post).mebibytes += 600;
            }
            TierFault::ConsentToReplace(post) => {
                self.edit_tier_pod(post, |pod| pod.meta.marks.annotations.insert(names::REPLACE, "true"));
            }
            TierFault::DeleteRecord => {
                self.touch(Source::Topology);
                self.touch(Source::Configs);
                self.configs.retain(|it| it.meta.name != names::etcd_record(CLUSTER));
            }
            TierFault::DeleteSecret { of_members } => {
                self.touch(Source::Configs);
                self.tiers.secrets.retain(|it| (it.name == names::etcd_record(CLUSTER)) != of_members);
            }
        }
    }
}

impl fmt::Display for TierFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DeletePod(post) => write!(f, "{post} is deleted"),
            Self::CrashProcess(post) => write!(f, "the process of {post} dies"),
            Self::DeleteSet(post) => write!(f, "the set of {post} is deleted"),
            Self::DeleteClaim(post) => write!(f, "the claim of {post} is deleted"),
            Self::LoseVolume(post) => write!(f, "{post} and its claim are deleted"),
            Self::WipeDisk(post) => write!(f, "the disk of {post} is wiped"),
            Self::DamageDatabase(post) => write!(f, "the database of {post} is damaged"),
            Self::GoAway(post) => write!(f, "the machine of {post} stops"),
            Self::ComeBack => write!(f, "the machines of etcd and the aggregators are back"),
            Self::Fill(post) => write!(f, "{post} nears its quota"),
            Self::ConsentToReplace(post) => write!(f, "user annotates {post} with replace=true"),
            Self::DeleteRecord => write!(f, "etcd's record is deleted"),
            Self::DeleteSecret { of_members: true } => write!(f, "the members' Secret is deleted"),
            Self::DeleteSecret { of_members: false } => write!(f, "the clients' Secret is deleted"),
        }
    }
}

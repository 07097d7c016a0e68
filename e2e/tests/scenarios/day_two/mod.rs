//! What a cluster needs over the years.

mod coordinators;
mod etcd;
pub mod recovery;
mod tls;
mod volumes;

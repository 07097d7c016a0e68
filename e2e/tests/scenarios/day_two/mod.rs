//! What a cluster needs over the years.

mod coordinators;
mod etcd;
mod recovery;
mod tls;
mod volumes;

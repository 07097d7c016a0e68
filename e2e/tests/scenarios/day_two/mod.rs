//! What a cluster needs over the years.

mod coordinators;
mod recovery;
mod tls;
mod volumes;

//! Scenarios that disturb the operator, a node, the API server or the lab's etcd, and so run alone.

mod ansible;
mod host_network;
mod install;
mod leadership;
mod machines;
mod released;
mod rest;
mod scope;
mod stored;
mod switching;

//! Scenarios that disturb the operator, a node, the API server or the lab's etcd, and so run alone.

mod install;

mod in_process;
mod memory_kv;
mod moves;
mod processes;
mod recorded_admin;
mod recorded_nodes;
mod recordings;
mod support;

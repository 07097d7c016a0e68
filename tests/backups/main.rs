//! The mover, on files that change as M3's do and a store in memory that can fail at any call.

mod bad_days;
mod format;
mod node;
mod properties;
mod servers;
mod site;
mod store;

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

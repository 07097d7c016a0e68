//! `kubectl m3db console`, in Chromium.

mod access;
mod on_call;

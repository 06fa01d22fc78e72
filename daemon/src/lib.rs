//! connectd runs one phase at a time in a fresh, confined container. Start reading at [`attempt`].

pub mod config;
pub mod journal;
pub mod secrets;

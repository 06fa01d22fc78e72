//! The orchestrator runs designs by handing their phases to paired machines. Start reading at `engine`.
//!
//! Imports go one way: `cli → server → api → pages → {dispatch, intake, handover, notify} → {store, blobs} → engine`.

mod api;
mod app;
mod blobs;
pub mod cli;
mod config;
mod dispatch;
mod engine;
mod error;
mod handover;
mod intake;
mod notify;
mod pages;
mod server;
mod store;
mod text;
mod token;

//! The shim: PID 1 of every sandbox. It starts programs, runs the file tools, and checks each call against the grant.
//!
//! Start at `server.rs`. With one of four first arguments, the same program does a small job instead.

mod channel;
mod devices;
mod files;
mod java;
mod label;
mod layers;
mod leftovers;
mod lfs;
mod mounts;
mod ports;
mod processors;
mod programs;
mod root;
mod seccomp;
mod server;
mod signals;
mod syscall;
mod unlinked;
mod usage;
mod user;

use std::process::ExitCode;

use connect_shim::{BECOME_USER, LEFTOVERS, LFS_FILTER};

fn main() -> ExitCode {
    let result = match std::env::args().nth(1).as_deref() {
        Some(programs::LAUNCH) => return programs::launch(),
        Some(BECOME_USER) => user::become_and_restart(),
        Some(LEFTOVERS) => leftovers::remove(),
        Some(LFS_FILTER) => lfs::filter(),
        _ => server::serve(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // The engine keeps this line, and the daemon reports it.
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

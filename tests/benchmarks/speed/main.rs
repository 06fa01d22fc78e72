//! Measures what a phase costs, beside `docker run`, `docker exec` and `act`.
//!
//! Arguments choose among `runs`, `tools`, `build`, `signing`, `dispatch` and `memory`. With none, all are measured.
#![allow(
    clippy::unwrap_used,
    reason = "a benchmark that cannot be set up should stop"
)]

mod build;
mod docker;
mod rounds;
mod runs;
mod service;
mod signing;
mod tools;

use std::process::ExitCode;

use connect_tests::measure::Targets;

type Part = (&'static str, fn(&mut Targets));

const PARTS: [Part; 6] = [
    ("runs", runs::measure),
    ("tools", tools::measure),
    ("build", build::measure),
    ("signing", signing::measure),
    ("dispatch", service::measure_dispatch),
    ("memory", service::measure_memory),
];

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let mut targets = Targets::default();
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|each| each == name) {
            println!("\n# {name}");
            measure(&mut targets);
        }
    }
    targets.exit_code()
}

//! Measures all that signing adds to an attempt, by making the daemon's own calls on a real receipt.

use std::path::Path;

use connect_protocol::{Connection, Receipt, ToolCall};
use connect_tests::World;
use connect_tests::measure::{Targets, timed};
use connect_tests::repository::edit;
use connectd::attestation::{SigningKey, attest, kept_or_new};

use crate::rounds::medians;

const MOST_MILLISECONDS: f64 = 2.0;

/// Measures it for a command, for a long session of an agent, and for a receipt whose lists are full.
pub(crate) fn measure(targets: &mut Targets) {
    let world = World::new();
    let of_command = world.run(&edit("file")).completed().receipt();
    let of_agent = with_activity(&of_command, 200, 20);
    let full = with_activity(&of_command, 2000, 500);

    let state = world.state();
    let [command, agent, full] = medians([
        ("a command", &|| sign(state.root(), &of_command)),
        ("200 tool calls, 20 hosts", &|| {
            sign(state.root(), &of_agent)
        }),
        ("2,000 tool calls, 500 hosts", &|| sign(state.root(), &full)),
    ]);
    targets.at_most("signing a command's, ms", command, MOST_MILLISECONDS);
    targets.at_most("signing an agent's, ms", agent, MOST_MILLISECONDS);
    targets.at_most("signing a full receipt's, ms", full, MOST_MILLISECONDS);
}

/// Tries the key as an attempt does before its work, signs and keeps the statement, and reads it back.
fn sign(state_dir: &Path, receipt: &Receipt) -> f64 {
    // Each attempt's copy is a new file.
    let mut receipt = receipt.clone();
    receipt.attempt = rand::random::<u64>().to_string().parse().unwrap();
    timed(|| {
        SigningKey::open(state_dir).unwrap();
        attest(state_dir, &receipt).unwrap().unwrap();
        kept_or_new(state_dir, &receipt).unwrap()
    })
}

fn with_activity(receipt: &Receipt, calls: usize, hosts: usize) -> Receipt {
    let call = |number| {
        let command = format!("cargo test --package shop --test checkout case_{number}");
        ToolCall::new("shell", command, true)
    };
    let connection = |number| Connection {
        host: format!("packages-{number}.example.com"),
        port: 443,
        rule: "packages".to_owned(),
        count: 12,
        bytes_sent: 4096,
        bytes_received: 1 << 20,
        sandbox: Some("phase".to_owned()),
    };
    Receipt {
        tool_calls: (0..calls).map(call).collect(),
        connections: (0..hosts).map(connection).collect(),
        ..receipt.clone()
    }
}

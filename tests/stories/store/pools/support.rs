//! Plays the devices of a pool.

use connect_tests::fleet::http::{ok, send};
use connect_tests::fleet::{Orchestrator, Puppet, text};
use serde_json::{Value, json};

/// Pairs a new device of [`Orchestrator::POOL`].
pub(super) fn join(orchestrator: &Orchestrator) -> Puppet {
    Puppet::pair_with(orchestrator, Orchestrator::POOL_TOKEN)
}

/// Shows a pairing token together with a device's own, and returns the status and the answer.
pub(super) fn rejoin(orchestrator: &Orchestrator, token: &str, device: &Puppet) -> (u16, Value) {
    let body = json!({"client_id": "again", "device_token": device.token});
    send(orchestrator.api("POST /pairing/enrol", token).json(&body))
}

/// Says that the device has stopped, and that its last claim had this key.
pub(super) fn stop(device: &Puppet, key: &str) {
    ok(device
        .api("POST /device/stopped")
        .json(&json!({"key": key})));
}

/// Returns the ids that `device list` prints with `more` arguments, in order.
pub(super) fn listed(orchestrator: &Orchestrator, more: &[&str]) -> Vec<String> {
    let devices = orchestrator.json(&[&["device", "list"], more].concat());
    let devices = devices.as_array().unwrap().iter();
    devices.map(|it| text(&it["id"]).to_owned()).collect()
}

/// Whether the orchestrator takes the device's token.
pub(super) fn is_let_in(device: &Puppet) -> bool {
    send(device.api("GET /device")).0 == 200
}

//! What an attempt finds of those before it.

use std::collections::BTreeMap;
use std::io::read_to_string;

use connect_tests::fleet::http::bytes;
use connect_tests::fleet::{Orchestrator, Puppet, step};
use serde_json::{Value, json};

fn inbox(device: &Puppet, job: &Value) -> BTreeMap<String, String> {
    let packed = bytes(device.on(job, "GET inbox"));
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(packed.as_slice()).entries().unwrap() {
        let entry = entry.unwrap();
        let name = entry.path().unwrap().display().to_string();
        assert_eq!(files.insert(name, read_to_string(entry).unwrap()), None);
    }
    files
}

fn failure(code: &str) -> Value {
    json!({"outcome": "failed", "reason": {"code": code, "message": ""}})
}

#[test]
fn a_restart_resumes_stopped_work_whenever_it_is_reported() {
    let orchestrator = Orchestrator::start("");
    let device = Puppet::pair(&orchestrator);
    let run = orchestrator.start_run(&step("a", "true", ""), Puppet::REPOSITORY, &[]);
    let control = |action: &str| orchestrator.cli(&["run", action, &run]);
    let leave = |job: &Value, patch: &str| {
        device.report(job, &[("resume.md", "state"), ("resume.patch", patch)], failure("cancelled"))
    };
    let job = device.claim();
    control("stop");
    leave(&job, "first");
    control("restart");
    let job = device.claim();
    assert_eq!(inbox(&device, &job)["resume.patch"], "first");

    control("stop");
    control("restart");
    leave(&job, "second");
    let job = device.claim();
    assert_eq!(inbox(&device, &job)["resume.patch"], "second");

    control("restart");
    device.report(&job, &[], failure("cancelled"));
    let job = device.claim();
    assert_eq!(inbox(&device, &job)["resume.patch"], "second");

    orchestrator.cli(&["run", "restart", &run, "--from", "a"]);
    leave(&job, "third");
    assert!(!inbox(&device, &device.claim()).contains_key("resume.patch"));
}

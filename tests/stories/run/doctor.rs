//! `connectd doctor` passes a sound host, and gives each fault its fix.

use connect_tests::World;
use connect_tests::images::Image;
use serde_json::Value;

/// The exit code, the number of checks, and each failed one with its detail.
fn doctor(world: &World, arguments: &[&str]) -> (Option<i32>, usize, Vec<String>) {
    let output = world
        .connectd()
        .args(["doctor", "--json"])
        .args(arguments)
        .output()
        .unwrap();
    let findings: Vec<Value> =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let failed = findings
        .iter()
        .filter(|finding| finding["ok"] == false)
        .map(|finding| format!("{}: {}", finding["check"], finding["detail"]));
    assert!(!world.state().doctor_folder().exists());
    (output.status.code(), findings.len(), failed.collect())
}

#[test]
fn a_sound_host_passes_every_check() {
    let (code, checks, failed) = doctor(&World::new(), &[]);
    assert_eq!((code, failed), (Some(0), Vec::new()));
    // A host with AppArmor or SELinux has a line for that.
    assert!((23..=24).contains(&checks), "{checks}");
}

#[test]
fn each_fault_comes_with_its_fix() {
    let world = World::new();
    world.config("[credentials.forge]\nhost = 'git.example.com'\ntoken_file = 'token'");
    let (code, _, failed) = doctor(&world, &["--image", "localhost/connectd-base:absent"]);
    assert!(
        code == Some(1)
            && failed[0].contains("put the secret in")
            && failed[1].contains("image build"),
        "{failed:?}"
    );

    world.write("token", "baked-into-the-image");
    let image = Image::busybox("", &["ENV LEAKED=baked-into-the-image"]);
    let failed = doctor(&world, &["--image", &image.0]).2.concat();
    assert!(
        failed.contains("\"credentials\": \"does not hold") && failed.contains("many programs"),
        "{failed}"
    );
    world.policy("runtime = 'absent'");
    assert!(doctor(&world, &[]).2[0].contains("runtime"));
}

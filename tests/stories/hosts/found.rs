//! The engine that connectd finds by itself. `EXPECTED_LAYERS` has what its receipts must say, with `|` between.

use connect_tests::images::Image;
use connect_tests::{World, assert_has, succeed};

use super::together;

#[test]
#[ignore = "for tests/hosts"]
fn everything_works_together_and_the_receipt_names_the_engine() {
    let layers = together::run(&World::new()).layers();
    let expected = std::env::var("EXPECTED_LAYERS").unwrap_or_default();
    for part in expected.split('|') {
        assert_has(&layers, part);
    }
}

#[test]
#[ignore = "for tests/hosts"]
fn the_doctor_finds_no_fault() {
    let findings = succeed(World::new().connectd().arg("doctor"));
    println!("{findings}");
    assert_has(&findings, "programs can signal each other");
}

#[test]
#[ignore = "for tests/hosts"]
fn root_makes_an_image_and_cannot_change_the_hosts_proc() {
    let world = World::new();
    world.policy("root_setup = true");
    let image = Image::busybox("", &[]);
    // The mode is the one that the file has.
    let as_root = "echo made > /made; chown 7:7 /made; ! chmod 444 /proc/cpuinfo || exit";
    let keys = format!("{}setup.as_root = '{as_root}'", image.key());
    let ran = world.script("cat /made > /outbox/made", &keys).completed();
    assert_eq!(ran.artefact("made"), "made\n");
    world.assert_nothing_left();
}

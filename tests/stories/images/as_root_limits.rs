//! `setup.as_root` has the attempt's limits, and no image comes of one that fails or keeps the gateway's CA.
//! The links that it leaves in its image give it no hold on later sandboxes.

use connect_tests::images::{Image, id_of};
use connect_tests::{World, assert_has};

use super::as_root::as_root;

#[test]
fn a_failure_or_a_limit_leaves_no_image_and_no_phase_runs() {
    let image = Image::busybox("", &[]);
    let world = World::new();
    world.policy("root_setup = true\n[[egress]]\nhost = 'site.test'");
    let run = |script: &str| {
        let limits =
            "setup.egress = ['site.test']\nlimits = { disk = '16MiB', memory = '64MiB' }\n";
        world.script(
            "echo the phase ran",
            &(image.key() + limits + &as_root(script)),
        )
    };

    for (script, code, why) in [
        ("apt-get update", "exit", "a [[registry]] of kind \"apt\""),
        (
            "head -c 20000000 /dev/zero >/big; sleep 600",
            "disk",
            "limits.disk",
        ),
        ("truncate -s 1000G /sparse", "disk", "limits.disk"),
        ("tail /dev/zero", "memory", "limits.memory"),
        (
            "cat $SSL_CERT_FILE >>/bundle.crt",
            "exit",
            "certificate to \"/bundle.crt\"",
        ),
        (
            "cp /.connectd/*.jks /cacerts",
            "exit",
            "certificate to \"/cacerts\"",
        ),
    ] {
        let ran = run(script);
        assert_eq!(ran.json["reason"]["code"], code, "{script}: {ran:#?}");
        let text = ran.message();
        for part in ["`setup.as_root` failed", why] {
            assert_has(text, part);
        }
        assert!(!ran.log.contains("the phase ran"));
        for name in world.state().root_image_names() {
            assert_eq!(id_of(&name), None, "{script}");
        }
    }

    let within = "head -c 10000000 /dev/zero >/big; cp $SSL_CERT_FILE /copy; rm /copy";
    assert_has(&run(within).completed().log, "the phase ran");
    world.assert_nothing_left();
}

#[test]
fn its_links_neither_replace_the_shim_nor_leave_roots_files_on_the_host() {
    let image = Image::busybox("mkdir tmp home", &[]);
    let world = World::new();
    world.policy("root_setup = true");
    world.hand_to_an_ordinary_user();

    // The engine follows this link, and makes the mount point in the host's folder for /tmp.
    let keys = image.key() + &as_root("ln -s /tmp/a/b/c /etc/passwd");
    let script = "echo \"owner $(stat -c %u /tmp/a/b)\"
        cd /tmp; mkdir -p $(yes d | head -n 1500 | tr '\\n' /)";
    assert_has(&world.script(script, &keys).completed().log, "owner 0");
    world.assert_nothing_left();

    // In the image this link leads to /a/.connectd. With an empty /tmp mounted, it leads to /.connectd.
    let cover = "mkdir -p /a/b/c /a/.connectd; ln -s /a/b/c /tmp/l
        printf '#!/bin/sh\\nexec sleep 600' >/a/.connectd/shim; chmod 755 /a/.connectd/shim
        ln -s /tmp/l/../../.connectd /home/agent";
    // The real shim finds no socket and exits, where the other would run until the daemon gave up.
    let ran = world.script("true", &(image.key() + &as_root(cover)));
    ran.refused("with status 1: cannot connect to the daemon");
    world.assert_nothing_left();
}

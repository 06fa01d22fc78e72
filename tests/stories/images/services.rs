//! Services as their images come, and what is said when one fails.

use connect_protocol::ReasonCode;
use connect_tests::World;
use connect_tests::images::{Image, PROGRAMS};
use serde_json::Value;

use crate::support::printed;

/// A service named `web` that runs `script`.
fn web(image: &str, script: &str, more: &str) -> String {
    let script = Value::from(script);
    format!(
        "[[services]]\nimage = '{image}'\nname = 'web'\nport = 8080\ncommand = ['sh', '-c', {script}]\n{more}\n"
    )
}

const BASE: &str = "localhost/connectd-base";
const SERVE: &str = "exec python3 -m http.server -d /tmp 8080";

#[test]
fn a_check_reaches_a_service_by_name() {
    let keys = format!(
        "requires = [{{ run = 'curl -sSf http://web:8080/' }}]\n{}",
        web(BASE, SERVE, "")
    );
    World::new().script("true", &keys).completed();
}

#[test]
fn redis_writes_after_a_snapshot_in_its_working_directory() {
    let keys = format!("image = '{PROGRAMS}'\n[[services]]\nimage = '{PROGRAMS}'\nname = 'redis'");
    let script = "for command in 'set a 1' save 'set b 2'; do redis-cli -h redis $command; done; touch /data/a 2>/dev/null || echo kept";
    assert_eq!(
        printed(&World::new().script(script, &keys).completed()),
        ["OK", "OK", "OK", "kept"]
    );
}

#[test]
fn writable_opens_the_folders_that_it_lists() {
    let world = World::new();
    let image = Image::busybox(
        "mkdir -p var/cache/app; echo kept > var/cache/app/file; ln -s cache var/link",
        &[],
    );
    let script = "echo added >> /var/cache/app/file && touch /new/file && exec httpd -f -p 8080 -h /var/cache/app";
    let run = |more| world.script("curl -s web:8080/file", &web(&image.0, script, more));
    assert!(
        run("")
            .failed("exit")
            .log
            .contains("can't create /var/cache/app/file")
    );
    for _ in 0..2 {
        assert_eq!(
            printed(&run("writable = ['/var/cache/app/', '/new', '/tmp']").completed()),
            ["kept", "added"]
        );
    }
    assert_eq!(
        printed(&run("writable = ['/var/link', '/new']").completed()),
        ["kept", "added"]
    );
    assert!(
        run("writable = ['/var/cache/app/file']")
            .failed("host")
            .message()
            .contains("is a file")
    );
    for folder in ["/", "/proc/sys", "/var/../etc", "cache"] {
        let ran = world.script(
            "true",
            &web(&image.0, script, &format!("writable = ['{folder}']")),
        );
        assert!(
            ran.code == Some(2) && format!("{ran:?}").contains("a writable folder"),
            "{ran:#?}"
        );
    }
    world.assert_nothing_left();
}

#[test]
fn a_working_directory_is_writable_as_a_link_and_at_the_workspaces_path() {
    let layout = "mkdir -p srv/1 workspace; echo kept | tee srv/1/file > workspace/file; ln -s 1 srv/current";
    for setting in ["WORKDIR /srv/current", "WORKDIR /workspace"] {
        let image = Image::busybox(layout, &[setting]);
        let service = web(&image.0, "echo added >> file; exec httpd -f -p 8080", "");
        let ran = World::new()
            .script("curl -s web:8080/file", &service)
            .completed();
        assert_eq!(printed(&ran), ["kept", "added"], "{setting}");
    }
}

#[test]
fn a_temporary_server_on_loopback_is_not_the_service() {
    let layout = "mkdir first real; echo temporary > first/name; echo real > real/name";
    let image = Image::busybox(layout, &["EXPOSE 8080"]);
    let script = "httpd -f -p 127.0.0.1:8080 -h /first & sleep 2; kill $!; wait; exec httpd -f -p 8080 -h /real";
    let ran = World::new()
        .script("curl -s web:8080/name", &web(&image.0, script, ""))
        .completed();
    assert_eq!(printed(&ran), ["real"]);
    // The daemon did see the temporary one.
    assert!(ran.log.contains("may be a temporary server"), "{ran:#?}");
}

#[test]
fn a_service_that_stays_on_loopback_becomes_ready() {
    let world = World::new();
    let was_doubted = |script: String| {
        let ran = world
            .script("curl -sf web:8080 > /dev/null", &web(BASE, &script, ""))
            .completed();
        ran.log.contains("may be a temporary server")
    };
    assert!(!was_doubted(format!("{SERVE} --bind 127.0.0.1")));
    assert!(was_doubted(format!("({SERVE} --bind 127.0.0.1) & wait")));
}

#[test]
fn a_service_that_is_never_ready_shows_its_output() {
    let service = web(
        BASE,
        "echo waiting for a licence; sleep 600",
        "ready = 'echo no answer; false'",
    );
    let ran = World::new()
        .script("true", &format!("limits.timeout = '10s'\n{service}"))
        .failed("timeout");
    assert!(
        ran.message().starts_with("the service web was never ready"),
        "{ran:#?}"
    );
    assert_eq!(printed(&ran), ["waiting for a licence", "no answer"]);
}

#[test]
fn a_reason_names_the_sandbox_and_the_limit_that_it_reached() {
    let world = World::new();
    let hog = "python3 -c 'b\"x\" * (200 << 20)'";
    let forks = "for n in $(seq 40); do sleep 9 & done; wait";
    let fill = "head -c 3M /dev/zero > /tmp/big; sleep 600";
    let setup = |script| {
        format!(
            "setup = {{ folders = ['out'], run = {} }}",
            Value::from(script)
        )
    };
    let check = |script| format!("requires = [{{ run = {} }}]", Value::from(script));
    let memory = "limits.memory = '128MiB'";
    let processes = "limits.processes = 40";
    let disk = "limits.disk = '1MiB'";
    for (code, limit, script, keys, expected) in [
        (
            ReasonCode::Memory,
            memory,
            "true",
            web(BASE, hog, ""),
            "the service web needed more than its 32MiB of memory; raise its `memory`",
        ),
        (
            ReasonCode::Processes,
            processes,
            "true",
            web(BASE, forks, ""),
            "the service web needed more than 10 processes and threads, its share",
        ),
        (
            ReasonCode::Disk,
            disk,
            "true",
            web(BASE, fill, ""),
            "the service web wrote more than 1MiB",
        ),
        (
            ReasonCode::Memory,
            memory,
            hog,
            web(BASE, SERVE, ""),
            "the phase needed more than the 96MiB that its services leave",
        ),
        (
            ReasonCode::Memory,
            memory,
            "true",
            setup(hog),
            "the set-up needed more than 128MiB",
        ),
        (
            ReasonCode::Disk,
            disk,
            "true",
            check(fill),
            "the check wrote more than 1MiB",
        ),
    ] {
        let ran = world.script(script, &format!("{limit}\n{keys}"));
        assert!(
            ran.reason_code() == Some(code) && ran.message().contains(expected),
            "{ran:#?}"
        );
    }
    world.assert_nothing_left();
}

#[test]
fn a_services_events_say_that_they_are_its_own() {
    let world = World::new();
    world.policy("commands = ['python3']");
    let ran = world
        .script("whoami; true", &web(BASE, &format!("id; {SERVE}"), ""))
        .completed();
    let receipt = ran.receipt();
    let denied_in = |program: &str| {
        let mut denials = receipt.result.denials.iter();
        let denial = denials.find(|denial| denial.subject == program);
        denial.unwrap().sandbox.as_deref()
    };
    assert_eq!(denied_in("/usr/bin/id"), Some("service web"));
    assert_eq!(denied_in("/usr/bin/whoami"), Some("phase"));
    let layer = receipt.layers.iter().find(|layer| layer.name == "service");
    assert_eq!(layer.unwrap().sandbox.as_deref(), Some("service web"));
}

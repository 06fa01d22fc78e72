//! An engine that does not do as it is asked: the real one, behind a proxy that changes the requests.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use connect_protocol::ReasonCode;
use connect_tests::images::Image;
use connect_tests::{Ran, World, eventually, succeed, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Returns the value for `DOCKER_HOST`. `change` gets each piece of text that passes, in either direction.
fn proxy(world: &World, change: impl Fn(&str) -> String + Clone + Send + 'static) -> String {
    let socket = world.path(&format!("engine-{:08x}", rand::random::<u32>()));
    let listener = UnixListener::bind(&socket).unwrap();
    let relay = move |mut from: UnixStream, mut to: UnixStream| {
        let change = change.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 20];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                let changed = change(std::str::from_utf8(&buffer[..count]).unwrap());
                drop(to.write_all(changed.as_bytes()));
            }
            to.shutdown(Shutdown::Both)
        });
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let engine = UnixStream::connect("/var/run/docker.sock").unwrap();
            relay(client.try_clone().unwrap(), engine.try_clone().unwrap());
            relay(engine, client);
        }
    });
    format!("unix://{}", socket.display())
}

/// A change that keeps each request's length.
fn replacing(from: &'static str, to: &'static str) -> impl Fn(&str) -> String + Clone {
    assert_eq!(from.len(), to.len());
    move |request| request.replace(from, to)
}

fn run_through(engine: &str, world: &World) -> Ran {
    let phase = World::script_phase("echo the phase ran; cat README.md > copy", "");
    let (mut command, out) = world.run_command(&phase, &world.remote_url());
    Ran::new(command.env("DOCKER_HOST", engine).output().unwrap(), out)
}

#[test]
fn an_engine_that_ignores_overlay_options_is_found_before_anything_runs() {
    let world = World::new();
    let faithful = proxy(&world, str::to_owned);
    let careless = proxy(&world, replacing("\"DriverConfig\"", "\"UnknownField\""));

    world.config("workspaces = 'overlay'");
    let ran = run_through(&careless, &world).refused("/workspace is not the writable overlay");
    assert!(!ran.log.contains("the phase ran"));
    assert_eq!(world.branches(), ["main"]);
    run_through(&faithful, &world).completed();

    world.config("workspaces = 'auto'");
    let ran = run_through(&careless, &world).completed();
    assert!(ran.log.contains("using plain checkouts"), "{ran:#?}");
    assert_eq!(ran.log.matches("the phase ran\n").count(), 1);
    assert_eq!(
        world.git(&["diff", "--name-status", "main", ran.commit()]),
        "A\tcopy"
    );
    world.assert_nothing_left();
}

#[test]
fn a_mount_that_is_misplaced_missing_or_writable_is_found_too() {
    let world = World::new();
    world.config("workspaces = 'checkout'");
    for (from, to, message) in [
        (
            "\"Target\":\"/workspace\"",
            "\"Target\":\"/elsewhere\"",
            "/workspace is not the writable mount",
        ),
        (
            "\"Target\":\"/outbox\"",
            "\"Target\":\"/astray\"",
            "/outbox is not the writable mount",
        ),
        (
            "\"ReadOnly\":true",
            "\"Unknown0\":true",
            "is not the read-only mount",
        ),
    ] {
        let ran = run_through(&proxy(&world, replacing(from, to)), &world).refused(message);
        assert!(!ran.log.contains("the phase ran"));
    }
    assert_eq!(world.branches(), ["main"]);
    world.assert_nothing_left();
}

/// A change that puts `setting` in the place of one that no test here depends on.
fn adding(setting: &'static str) -> impl Fn(&str) -> String + Clone {
    move |request| {
        let Some(start) = request.find("\"ReadonlyPaths\":[") else {
            return request.to_owned();
        };
        let length = request[start..].find(']').unwrap() + 1;
        assert!(setting.len() <= length);
        request.replace(
            &request[start..start + length],
            &format!("{setting:length$}"),
        )
    }
}

#[test]
fn what_an_engine_adds_or_leaves_out_is_found_from_inside() {
    let world = World::new();
    world.config("workspaces = 'checkout'");
    let device = r#""Devices":[{"PathOnHost":"/dev/zero","PathInContainer":"/dev/dri/card0","CgroupPermissions":"r"}]"#;
    for (engine, message) in [
        (proxy(&world, adding(device)), "the device /dev/dri/card0"),
        (
            proxy(&world, adding(r#""Tmpfs":{"/opt":""}"#)),
            "a mount at \"/opt\", which was not asked for",
        ),
        (
            proxy(&world, replacing("port_start\":\"0", "port_start\":\"9")),
            "cannot listen on low ports",
        ),
        (
            proxy(&world, replacing("\"CpuQuota\"", "\"Unknown0\"")),
            "the limit on cpu is not in force",
        ),
    ] {
        let ran = run_through(&engine, &world).refused(message);
        assert!(!ran.log.contains("the phase ran"));
    }
    world.assert_nothing_left();
}

#[test]
fn the_shim_sets_what_an_engine_may_not() {
    let world = World::new();
    let change = |request: &str| {
        let request = request.replace("\"SecurityOpt\"", "\"Unknown0123\"");
        request.replace("\"Ulimits\"", "\"Unknown\"")
    };
    let script =
        "echo $(ulimit -Sn) $(ulimit -Hn) $(grep NoNewPrivs /proc/self/status) > /outbox/seen";
    let (mut command, out) =
        world.run_command(&World::script_phase(script, ""), &world.remote_url());
    command.env("DOCKER_HOST", proxy(&world, change));
    // The daemon's own limit is lower than that of any engine, and is then the sandbox's.
    let mut limited = Command::new("prlimit");
    limited.arg("--nofile=900:900").arg(command.get_program());
    limited.args(command.get_args());
    limited.envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let ran = Ran::new(limited.output().unwrap(), out).completed();
    assert_eq!(ran.artefact("seen"), "900 900 NoNewPrivs: 1\n");
}

#[test]
fn a_sandbox_that_dies_as_it_starts_reports_its_own_status_and_error() {
    let world = World::new();
    world.config("workspaces = 'checkout'");
    let hides_the_socket = replacing("\"Target\":\"/.connectd\"", "\"Target\":\"/elsewhere\"");
    run_through(&proxy(&world, hides_the_socket), &world).refused(
        "the sandbox ended as it started, with status 1: \
         cannot connect to the daemon at /.connectd/control: No such file or directory",
    );
    world.assert_nothing_left();
}

#[test]
fn a_stop_ends_the_wait_for_an_engine_that_hangs() {
    let world = World::new();
    for call in ["/containers/create", "/start"] {
        let is_waiting = Arc::new(AtomicBool::new(false));
        let flag = is_waiting.clone();
        let engine = proxy(&world, move |request| {
            while request
                .lines()
                .next()
                .is_some_and(|line| line.contains(call))
            {
                flag.store(true, Ordering::Relaxed);
                thread::park();
            }
            request.to_owned()
        });
        let (mut command, out) =
            world.run_command(&World::script_phase("true", ""), &world.remote_url());
        let mut child = command
            .env("DOCKER_HOST", engine)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        wait_until("the call to the engine", || {
            is_waiting.load(Ordering::Relaxed)
        });
        kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();

        // Left to itself, the call would fail after two minutes, with another reason.
        eventually("connectd to exit", || child.try_wait().unwrap());
        let ran = Ran::new(child.wait_with_output().unwrap(), out);
        assert_eq!(ran.reason_code(), Some(ReasonCode::Cancelled), "{ran:#?}");
        world.assert_nothing_left();
    }
}

#[test]
fn only_an_empty_image_is_used_to_clean_up_as_root() {
    // The proxy gives this test a name of its own for the image that all daemons share.
    let shared = "connectd-empty";
    let own = format!("connectd-t{:04x}", rand::random::<u16>());
    let world = World::new();
    let full = Image::busybox("", &[]);
    let named = Image(format!("localhost/{own}"));
    let engine = proxy(&world, move |text| {
        if text.contains(shared) {
            text.replace(shared, &own)
        } else {
            text.replace(&own, shared)
        }
    });
    succeed(Command::new("docker").args(["tag", &full.0, &named.0]));
    world.hand_to_an_ordinary_user();
    run_through(&engine, &world).completed();
    world.assert_nothing_left();
    assert_eq!(
        succeed(Command::new("docker").args(["inspect", "-f", "{{.Size}}", &named.0])),
        "0"
    );
}

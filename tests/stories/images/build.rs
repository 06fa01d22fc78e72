//! `connectd image build --include` adds packages to an image, and keeps all else as it was.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_tests::images::{Image, id_of};
use connect_tests::upstream::{Upstream, packages};
use connect_tests::{Running, World, assert_has, succeed};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::apt_mirror::{self, GREETING};

const BASE: &str = "localhost/connectd-base";
const LOGIN: &str = "builder:mirror-password-31c8";

const SETTINGS: [&str; 7] = [
    "ENV A=\"b c\"",
    "LABEL team=x",
    "USER 7",
    "WORKDIR /srv",
    "EXPOSE 80",
    "VOLUME /data",
    "CMD [\"true\"]",
];

fn new_name() -> Image {
    Image(format!(
        "localhost/connectd-test-{:08x}",
        rand::random::<u32>()
    ))
}

fn docker(arguments: &[&str]) -> String {
    succeed(Command::new("docker").args(arguments))
}

/// Returns the default image with [`SETTINGS`].
fn with_settings() -> Image {
    let image = new_name();
    let container = docker(&["create", BASE, "true"]);
    let mut commit = Command::new("docker");
    commit.arg("commit");
    for setting in SETTINGS {
        commit.args(["--change", setting]);
    }
    succeed(commit.args([&container, &image.0]));
    docker(&["rm", &container]);
    image
}

fn settings_of(image: &str) -> String {
    let names = "Env Labels User WorkingDir ExposedPorts Volumes Cmd Entrypoint".split(' ');
    let format: String = names
        .map(|name| format!("{{{{.Config.{name}}}}};"))
        .collect();
    docker(&["inspect", "-f", &format, image])
}

fn build(world: &World, arguments: &[&str]) -> Output {
    let mut command = world.connectd();
    command.args(["image", "build"]).args(arguments);
    command.output().unwrap()
}

#[track_caller]
fn assert_says(output: &Output, is_success: bool, text: &str) {
    let said = [&output.stdout[..], &output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(
        output.status.success() == is_success && said.contains(text),
        "{said}"
    );
}

/// Serves a mirror that wants [`LOGIN`], and returns it with its line for `--mirror`.
fn private_mirror(world: &World) -> (Upstream, String) {
    apt_mirror::build(world);
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(LOGIN));
    let server = Upstream::plain(packages::router(world, &authorization));
    let url = format!("http://{LOGIN}@127.0.0.1:{}/debian", server.port());
    let mirror = format!("deb [trusted=yes] {url} bookworm main");
    (server, mirror)
}

#[test]
fn an_ordinary_user_adds_packages_from_a_mirror_that_no_container_can_reach() {
    let world = World::new();
    let (server, mirror) = private_mirror(&world);
    world.hand_to_an_ordinary_user();

    let source = with_settings();
    let result = new_name();
    let add = |more: &[&str]| {
        build(
            &world,
            &[&["--tag", &result.0, "--mirror", &mirror], more].concat(),
        )
    };

    // Nothing is missing in the default image, so it only gets the name.
    assert_says(&add(&["--include", "git,jq"]), true, "has these packages");
    assert_eq!(id_of(&result.0), id_of(BASE));
    assert_eq!(server.lines(), [""; 0]);

    assert_says(
        &add(&["--include", "git,libpq-dev", "--from", &source.0]),
        true,
        "built",
    );
    assert_eq!(settings_of(&result.0), settings_of(&source.0));
    let search =
        "greet; grep -rls -e mirror-password -e 127.0.0.1: /etc/apt /var; ls /var/cache/apt";
    let as_root = ["run", "--rm", "--network=none", "--user=0", &result.0];
    let found = docker(&[&as_root[..], &["sh", "-c", search]].concat());
    assert_eq!(found, format!("{GREETING}\narchives"));
    assert!(!docker(&["inspect", &result.0]).contains("mirror-password"));

    // From here on the image under that name is the start, and it stays as it is.
    let id = id_of(&result.0);
    let requests = server.lines().len();
    assert_says(
        &add(&["--include", "greeter=1.0"]),
        true,
        "has these packages",
    );
    assert_eq!(server.lines().len(), requests);
    assert_says(
        &add(&["--include", "broken"]),
        false,
        "could not be installed",
    );
    assert_says(
        &add(&["--include", "absent"]),
        false,
        "could not be downloaded",
    );
    assert_eq!(id_of(&result.0), id);
    let of_image = format!("ancestor={}", result.0);
    assert_eq!(docker(&["ps", "-aq", "--filter", &of_image]), "");
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    let world = World::new();
    let foreign = Image::busybox("", &[]);
    let id = id_of(&foreign.0);
    let missing = new_name();
    let cases: [(&[&str], &str); 4] = [
        (&["--include", "jq;id"], "not the name of a Debian package"),
        (&["--include", "jq"], "not made of Debian packages"),
        (&["--include", "jq", "--from", &missing.0], "no such image"),
        (&["--from", BASE], "--include"),
    ];
    for (arguments, why) in cases {
        let output = build(&world, &[&["--tag", &foreign.0], arguments].concat());
        assert_says(&output, false, why);
    }
    assert_eq!(id_of(&foreign.0), id);
}

#[test]
fn ctrl_c_leaves_no_file_and_no_image() {
    let world = World::new();
    let temporary = world.path("tmp");
    fs::create_dir(&temporary).unwrap();
    let silent_mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}/debian", silent_mirror.local_addr().unwrap());
    let image = new_name();
    let mut command = world.connectd();
    command.args(["image", "build", "--tag", &image.0, "--mirror", &mirror]);
    let mut build = Running::start(command.env("TMPDIR", &temporary).process_group(0));

    let _connection = silent_mirror.accept().unwrap();
    let files = || fs::read_dir(&temporary).unwrap().count();
    assert_ne!(files(), 0);
    let group = Pid::from_raw(build.0.id().cast_signed());
    killpg(group, Signal::SIGINT).unwrap();
    assert_eq!(build.wait().code(), Some(1));
    assert_eq!(files(), 0);
    assert_eq!(id_of(&image.0), None);
}

#[test]
#[ignore = "builds an image from the machine's Debian mirror, which takes minutes"]
fn fresh_starts_again() {
    let world = World::new();
    let image = Image::busybox("touch from-before", &[]);
    // The new image takes the name, and the old one is removed by its id.
    let _old = Image(id_of(&image.0).unwrap());
    let output = build(&world, &["--fresh", "--include", "tree", "--tag", &image.0]);
    assert_says(&output, true, "built");
    let ran = world.script("test ! -e /from-before && tree --version", &image.key());
    assert_has(&ran.completed().log, "tree v");
}

#[test]
fn without_mmdebstrap_the_packages_come_through_a_stock_image() {
    let world = World::new();
    let (_server, mirror) = private_mirror(&world);

    let result = new_name();
    // The default image stands in for a stock one: it is Debian, with apt.
    let through = |stock: &str, more: &[&str]| {
        let usual = ["--tag", &result.0, "--mirror", &mirror, "--stock", stock];
        build(&world, &[&usual, more].concat())
    };
    let absent = through("localhost/connectd-test-absent", &[]);
    assert_says(
        &absent,
        false,
        "name another stock Debian image with --stock",
    );
    assert_says(
        &through(BASE, &["--fresh", "--include", "absent"]),
        false,
        "the recipe failed",
    );
    let no_sources = build(&world, &["--tag", &result.0, "--stock", BASE]);
    assert_says(&no_sources, false, "names no source of packages");
    assert_eq!(id_of(&result.0), None);

    let search = "greet; grep -rls -e mirror-password /etc /var/lib/apt /var/log || true";
    for arguments in [
        &["--include", "greeter"][..],
        &["--fresh", "--include", "greeter"],
    ] {
        assert_says(&through(BASE, arguments), true, "built");
        let run = [
            "run",
            "--rm",
            "--network=none",
            &result.0,
            "sh",
            "-c",
            search,
        ];
        assert_eq!(docker(&run), GREETING);
        let records =
            docker(&["inspect", &result.0]) + &docker(&["history", "--no-trunc", &result.0]);
        assert!(!records.contains("mirror-password"));
        docker(&["rmi", &result.0]);
    }
}

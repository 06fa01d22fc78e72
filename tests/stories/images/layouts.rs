//! Any image works, whatever its user, shell, volumes and writable folders.

use std::process::Command;

use connect_tests::images::Image;
use connect_tests::{AWAIT_RELEASE, World, succeed};

#[test]
fn an_images_user_entrypoint_and_health_check_do_not_apply_and_its_variables_do() {
    let settings = [
        "USER root",
        "ENTRYPOINT [\"/bin/false\"]",
        "CMD [\"launch\"]",
        "WORKDIR /elsewhere",
        "HEALTHCHECK --interval=10ms CMD touch /workspace/checked",
        "ENV FROM_IMAGE=1 OVERRIDDEN=image HOME=/root",
    ];
    let world = World::new();
    let image = Image::busybox("", &settings);
    let more = image.key() + "env = { OVERRIDDEN = 'phase' }";
    let script = format!(
        "echo $(whoami) $PWD $HOME $FROM_IMAGE $OVERRIDDEN; touch ~/a /tmp/b; {AWAIT_RELEASE}"
    );
    let phase = World::script_phase(&script, &more);
    let (_, finish) = world.begin(world.run_command(&phase, &world.remote_url()));
    await_a_health_check(&image);
    world.release();
    let ran = finish().completed();
    assert!(
        ran.log
            .starts_with("agent /workspace /home/agent 1 phase\n"),
        "{ran:#?}"
    );
    assert!(ran.result().commit.is_none());
}

/// Starts a plain container of `image`, and waits until its health check has run.
///
/// Any container that started earlier would have had its own check by then.
fn await_a_health_check(image: &Image) {
    let script =
        "for n in $(seq 2400); do [ -e /workspace/checked ] && exit; sleep 0.05; done; exit 1";
    let mut control = Command::new("docker");
    control.args(["run", "--rm", "--network=none", "--tmpfs=/workspace"]);
    succeed(control.args(["--user=0", "--entrypoint=sh", &image.0, "-c", script]));
}

#[test]
fn an_image_with_no_shell_runs_plain_commands() {
    let world = World::new();
    let image = Image::from_script("cp /bin/busybox touch", &[]);
    let run = |line: &str| {
        world.run(&format!(
            "name = 'a'\ntools = ['shell', 'edit']\nrun = '{line}'\n{}",
            image.key()
        ))
    };
    let ran = run("/touch new").completed();
    assert_eq!(
        world.git(&["diff", "--name-only", "main", ran.commit()]),
        "new"
    );
    assert!(
        run("/touch $HOME")
            .failed("exit")
            .message()
            .contains("no /bin/sh")
    );
}

#[test]
fn what_an_image_leaves_writable_is_private_to_each_attempt() {
    let layout = "mkdir -p opt/tool/bin opt/fixed data; echo kept | tee opt/tool/bin/file data/file; chmod -R a+w opt/tool";
    let image = Image::busybox(
        layout,
        &[
            "ENV TOOL_HOME=/opt/tool",
            "ENV FIXED=/opt/fixed",
            "ENV ABSENT=/opt/absent",
            "VOLUME /data",
        ],
    );
    let script = "cat /opt/tool/bin/file /data/file && echo changed | tee /opt/tool/bin/file /data/file && ! touch /opt/fixed/file";
    for kind in ["overlay", "checkout"] {
        let world = World::new();
        world.config(&format!("workspaces = '{kind}'"));
        for _ in 0..2 {
            assert!(
                world
                    .script(script, &image.key())
                    .completed()
                    .log
                    .starts_with("kept\nkept\nchanged\n")
            );
        }
        world
            .script(
                "for n in 1 2 3; do head -c 500000 /dev/zero > /opt/tool/$n; done",
                &(image.key() + "limits.disk = '1MiB'"),
            )
            .failed("disk");
        world.assert_nothing_left();
    }
}

#[test]
fn a_volume_inside_a_writable_folder_has_its_files_and_is_writable() {
    let folders = "opt/tool/cache data/inner tmp/cache run/db";
    let layout = format!(
        "for folder in {folders}; do mkdir -p $folder; echo kept > $folder/file; done; chmod 777 opt/tool"
    );
    let volumes = "VOLUME /opt/tool/cache /data /data/inner /tmp/cache /run/db";
    let image = Image::busybox(&layout, &["ENV TOOL_HOME=/opt/tool", volumes]);
    let probe = format!(
        "for folder in {folders}; do grep -q kept /$folder/file && echo x > /$folder/file || exit 1; done"
    );
    let service = format!(
        "[[services]]\n{}ready = 'test -e /tmp/up'\ncommand = ['sh', '-c', '{probe}; touch /tmp/up; sleep 600']",
        image.key()
    );
    for kind in ["overlay", "checkout"] {
        let world = World::new();
        world.config(&format!("workspaces = '{kind}'"));
        world.script(&probe, &(image.key() + &service)).completed();
        world.assert_nothing_left();
    }
}

#[test]
fn tools_in_a_closed_home_run() {
    let layout = "for tool in root/.local/bin/one home/app/bin/two opt/open/bin/three; do
            mkdir -p $(dirname $tool); printf '#!/bin/sh\\necho ran' > $tool; chmod 755 $tool
        done; chmod 700 root; chmod 750 home/app";
    let image = Image::busybox(
        layout,
        &["ENV PATH=/root/.local/bin:/home/app/bin:/opt/open/bin:/bin"],
    );
    let ran = World::new()
        .script("one && two && three && ! touch /opt/open/new", &image.key())
        .completed();
    assert!(ran.log.starts_with("ran\nran\nran\n"), "{ran:#?}");
}

#[test]
fn a_recipe_that_fails_leaves_no_image() {
    let world = World::new();
    let mirror = format!("file://{}", world.path("absent").display());
    let output = world
        .connectd()
        .args([
            "image",
            "build",
            "--tag",
            "localhost/connectd-test-broken",
            "--mirror",
            &mirror,
        ])
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("the recipe failed"),
        "{output:?}"
    );
    assert_eq!(
        succeed(Command::new("docker").args(["images", "-q", "localhost/connectd-test-broken"])),
        ""
    );
}

#[test]
fn a_folder_that_a_variable_names_is_writable_unless_it_is_roots() {
    let made = Image::busybox("mkdir -p opt/roots opt/users", &[]);
    let settings = ["ENV ROOTS=/opt/roots", "ENV USERS=/opt/users"];
    let image = made.changed_by("chown 7:7 /opt/users", &settings);
    let script = "for folder in $ROOTS $USERS; do touch $folder/new && echo $folder; done > /outbox/writable";
    let world = World::new();
    let ran = world.script(script, &image.key()).completed();
    assert_eq!(ran.artefact("writable"), "/opt/users\n");
}

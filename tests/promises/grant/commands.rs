//! With `commands`, no other program starts.

use connect_tests::images::Image;
use connect_tests::{Ran, World};

const LOADER: &str = "$(echo /lib*/ld-linux*.so.? | cut -d' ' -f1)";

/// Runs each probe, and returns those that got curl to print its version.
fn reached(world: &World, probes: &[String], commands: &str) -> (Vec<usize>, Ran) {
    let script: String = probes
        .iter()
        .enumerate()
        .map(|(n, probe)| format!("({probe}) 2>&1 | grep -q libcurl/ && echo hit {n}\n"))
        .collect();
    let ran = world.script(&format!("{script}true"), commands).completed();
    (
        ran.log
            .lines()
            .filter_map(|line| line.strip_prefix("hit ")?.parse().ok())
            .collect(),
        ran,
    )
}

#[test]
fn an_unlisted_program_starts_in_no_way() {
    let world = World::new();
    world.commit(&[("Makefile", "all:\n\tcurl -V\n")]);
    let probes = [
        "curl -V",
        "/usr/../bin/curl -V",
        "ln -s /usr/bin/curl /tmp/link; /tmp/link -V",
        "cp /usr/bin/curl /tmp/copy; /tmp/copy -V",
        "cp /usr/bin/curl git; PATH=.:$PATH git -V",
        "cp /usr/bin/curl /dev/shm/x; cp /dev/shm/x ~/cut; ~/cut -V",
        "env curl -V",
        "echo -V | xargs curl",
        "sh -c 'exec curl -V'",
        "find /tmp -maxdepth 0 -exec curl -V ';'",
        "/usr/bin/git -c alias.x='!curl -V' x",
        "make",
        "exec 5</usr/bin/curl; /proc/self/fd/5 -V",
        "echo '#!/usr/bin/curl -V' > /tmp/script; chmod +x /tmp/script; /tmp/script",
        &format!("{LOADER} /usr/bin/curl -V"),
        &format!("cp {LOADER} /tmp/loader; /tmp/loader /usr/bin/curl -V"),
    ]
    .map(String::from);
    assert_eq!(
        reached(&world, &probes, "").0,
        Vec::from_iter(0..probes.len())
    );
    let listed =
        "commands = ['grep', 'ln', 'cp', 'cut', 'env', 'xargs', 'find', 'git', 'make', 'chmod']";
    let (hits, ran) = reached(&world, &probes, listed);
    assert_eq!(hits, [0usize; 0], "{ran:#?}");
    let named = ran.denied("command");
    assert!(
        ["/usr/bin/curl", "/tmp/copy", "/workspace/git"]
            .iter()
            .all(|program| named.contains(program)),
        "{named:?}"
    );
    assert!(
        named.iter().any(|program| program.contains("ld-linux")),
        "{named:?}"
    );
    assert_eq!(
        reached(&world, &probes[..3], "commands = ['grep', 'ln', 'curl']").0,
        [0, 1, 2]
    );
}

#[test]
fn a_memfd_or_an_untraced_child_is_no_way_round() {
    let python = |code: &str| {
        format!("python3 -c \"import os, ctypes, platform; c = ctypes.CDLL(None); {code}\"")
    };
    let memfd = "f = os.memfd_create('x', 0); os.write(f, open('/usr/bin/curl', 'rb').read())";
    let clone = "c.syscall(56 if platform.machine() == 'x86_64' else 220, 0x800011, 0, 0, 0, 0)";
    let probes = [
        python(&format!("{memfd}; os.execve(f, ['curl', '-V'], {{}})")),
        python(&format!(
            "{memfd}; os.execv('/proc/self/fd/%d' % f, ['curl', '-V'])"
        )),
        python(&format!(
            "{memfd}; p = {clone}; p > 0 and os.wait(); p == 0 and os.execve(f, ['curl', '-V'], {{}})"
        )),
    ];
    let world = World::new();
    assert_eq!(reached(&world, &probes, "").0, [0, 1, 2]);
    let (hits, ran) = reached(&world, &probes, "commands = ['grep', 'python3']");
    assert!(
        hits.is_empty()
            && ran
                .denied("command")
                .iter()
                .any(|name| name.contains("memfd")),
        "{ran:#?}"
    );
}

#[test]
fn a_listed_program_loads_no_code_that_the_phase_wrote() {
    let script =
        "cp /usr/lib/*/libz.so.1 /tmp/own.so; LD_PRELOAD=/tmp/own.so grep -c own.so /proc/self/maps
        echo status $?; (exec 3<>/proc/self/mem) 2>/dev/null && echo memory open; true";
    let world = World::new();
    let free = world.script(script, "").completed();
    assert!(free.log.contains("status 0\nmemory open"), "{free:#?}");
    let held = world
        .script(script, "commands = ['cp', 'grep']")
        .completed();
    assert!(
        held.log.contains("status 137\n") && !held.log.contains("memory open"),
        "{held:#?}"
    );
    assert_eq!(held.denied("command"), ["/tmp/own.so"]);
}

#[test]
fn listed_files_and_folders_work_and_lend_nothing_to_others() {
    let world = World::new();
    let script =
        "mkdir bin; for file in bin/own listed other; do cp /usr/bin/echo $file; ./$file ran $file; done
        ln -sf /usr/bin/id listed; ./listed; ln -s /usr/bin/id bin/link; bin/link; true";
    let ran = world
        .script(
            script,
            "commands = ['mkdir', 'cp', 'ln', './bin/', './listed']",
        )
        .completed();
    assert!(
        ran.log.contains("ran bin/own\n") && ran.log.contains("ran listed\n"),
        "{ran:#?}"
    );
    assert!(
        !ran.log.contains("ran other") && !ran.log.contains("uid="),
        "{ran:#?}"
    );
    assert_eq!(ran.denied("command"), ["/workspace/other", "/usr/bin/id"]);
}

#[test]
fn traced_programs_behave_as_usual() {
    let script = "sleep 9 & p=$!; kill -STOP $p; sleep 0.2; grep -c '^State:.[tT]' /proc/$p/status; kill -CONT $p; kill -34 $p; wait $p; echo $?
        mkdir d; echo x > d/f; mv d/f f; git add -A; git commit -qm own; git stash -q; git log --format=%s -1";
    let ran = World::new()
        .script(script, "commands = ['sleep', 'grep', 'mkdir', 'mv', 'git']")
        .completed();
    assert!(
        ran.log.starts_with("1\n")
            && ran.log.contains("162\nown\n")
            && ran.denied("command").is_empty(),
        "{ran:#?}"
    );
}

#[test]
fn the_policys_list_applies_and_caps_the_phases() {
    let world = World::new();
    world.policy("commands = ['cat']");
    world.script("cat README.md", "").completed();
    assert_eq!(
        world.script("ls", "").failed("exit").denied("command"),
        ["/usr/bin/ls"]
    );
    world
        .script("ls", "commands = ['ls']")
        .refused("`commands`");
}

#[test]
fn a_list_that_an_image_cannot_honour_refuses_the_phase() {
    let world = World::new();
    let image = Image::busybox("", &[]);
    world
        .script("true", &(image.key() + "commands = ['cat']"))
        .refused("many programs");
    world
        .script("cat README.md", &(image.key() + "commands = ['busybox']"))
        .completed();
    world.assert_nothing_left();
}

#[test]
fn a_name_whose_program_is_writable_is_refused_with_the_path_to_list() {
    let layout = "mkdir -p opt/tool/bin; printf '#!/bin/sh\\necho ran' > opt/tool/bin/tool; chmod -R 777 opt/tool";
    let world = World::new();
    let image = Image::busybox(
        layout,
        &["ENV TOOL_HOME=/opt/tool", "ENV PATH=/opt/tool/bin:/bin"],
    );
    let run = |listed: &str| {
        world.script(
            "tool",
            &format!("{}commands = ['busybox', {listed}]", image.key()),
        )
    };
    run("'tool'").refused("list \"/opt/tool/bin/tool\" instead, which allows any code");
    for listed in ["'/opt/tool/bin/tool'", "'tool', '/opt/tool/'"] {
        assert!(run(listed).completed().log.starts_with("ran\n"));
    }
}

#[test]
fn the_shipped_examples_work() {
    let world = World::new();
    world.commit(&[("Makefile", "all:\n\tmkdir -p build\n\tcat src/*.py | sed 's/-/+/' > build/all.py\n\ntest: all\n\tgrep -q 'a + b' build/all.py\n")]);
    let build = world
        .run(include_str!("../../../deploy/phases/make.toml"))
        .completed();
    assert_eq!(build.result().denials, []);

    world
        .run_with(
            &World::script_phase("echo '# TODO: finish' >> src/lib.py", ""),
            &["--branch", "agent/a"],
        )
        .completed();
    let review = world
        .run_with(
            include_str!("../../../deploy/phases/review.toml"),
            &["--branch", "agent/a"],
        )
        .completed();
    assert!(
        review.artefact("review.md").contains("TODO: finish"),
        "{review:#?}"
    );
    assert_eq!(
        (
            review.result().verdict.as_deref(),
            review.denied("command").len()
        ),
        (Some("changes_requested"), 0)
    );
}

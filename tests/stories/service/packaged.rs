//! Both packages on a machine with real systemd, from installation to removal.

use std::path::Path;
use std::process::Command;

use connect_tests::fleet::{HOLD, Run, step};
use connect_tests::{binary, succeed};

use super::booted::Booted;
use super::support::failure;

/// The state folder moves to where the engine, which is outside, can see it. A local repository
/// stands in for a forge.
const ARRANGE: &str = r#"
install -d -m 700 -o connectd -g connectd $SHARED/state
sed -i "s|^state_dir = .*|state_dir = '$SHARED/state'|" /etc/connectd/connectd.toml
git init -q -b main app; git -C app -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m Start
git clone -q --bare --no-hardlinks app /srv/app.git; chown -R connectd: /srv/app.git
mkdir /etc/systemd/system/connectd.service.d
printf "[Service]\nReadWritePaths=$SHARED/state /srv/app.git\n" > /etc/systemd/system/connectd.service.d/local.conf
systemctl daemon-reload
systemctl restart connectd
echo 'Do it.' > task.md
"#;

const MOVE_THE_BASE: &str = "
echo theirs > app/file; git -C app add file
git -C app -c user.name=t -c user.email=t@example.com commit -q -m Theirs
git -C app bundle create -q /srv/moved.bundle main
runuser -u connectd -- git -C /srv/app.git fetch -q /srv/moved.bundle main:main
";

const SECRET: &str = "forge-token-7c1d9e42b8a6";

#[test]
fn the_packages_install_pair_run_reload_drain_recover_and_upgrade() {
    let packages = tempfile::tempdir().unwrap();
    for revision in ["1", "2"] {
        let mut package =
            Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/package"));
        package
            .arg(packages.path())
            .arg(binary("connectd").parent().unwrap());
        succeed(
            package
                .env("REVISION", revision)
                .env("FORMATS", if revision == "1" { "deb rpm" } else { "deb" })
                .env("DPKG_DEB_COMPRESSOR_TYPE", "none"),
        );
    }
    let machine = Booted::new(packages.path());
    install_and_pair(&machine);
    merge_with_a_conflict(&machine);
    reload(&machine);
    reload_the_orchestrator(&machine);
    drain_and_take_a_secret(&machine);
    recover_from_a_hang(&machine);
    upgrade(&machine);

    machine.sh("dpkg --purge connectd connect-orchestrator");
    assert_eq!(machine.unit("ActiveState"), "inactive");
    let state = machine.state();
    machine.sh(&format!(
        "test ! -e /etc/connectd/policy.toml -a -e {:?}",
        state.pairing_file()
    ));
    machine.sh(&format!(
        "test -z \"$(find {:?} {:?} -mindepth 1)\"",
        state.journals_folder(),
        state.trash_folder()
    ));
    install_the_rpms(&machine);
}

/// Debian's `rpm` installs them as any other does, but knows none of the packages that they need.
fn install_the_rpms(machine: &Booted) {
    machine.sh("rm -r /etc/systemd/system/connectd.service.d /var/lib/connectd; userdel connectd");
    machine
        .sh("rpm --install --force-debian --nodeps /packages/connect{d,-orchestrator}-[0-9]*.rpm");
    machine.sh("systemctl is-enabled connectd; id connectd | grep docker");
    machine.sh("test $(stat -c %a%U /etc/connectd/secrets /var/lib/connectd | tr -d '\n') = 700root700connectd");
    machine.sh("umask 077; connect-orchestrator enrol > token");
    machine.sh("connectd pair $CONNECT_URL --token-file token --repositories file:///srv/app.git");
    machine.until("connectd status");

    machine.sh("rpm --erase --force-debian connectd connect-orchestrator");
    assert_eq!(machine.unit("ActiveState"), "inactive");
    machine.sh("test ! -e /usr/bin/connectd -a -e /etc/connectd/policy.toml.rpmsave");
}

/// The unit denies executable memory, which Debian 12's git takes for some searches.
fn merge_with_a_conflict(machine: &Booted) {
    let design = step("change", "echo ours > file", "")
        + &step("wait", HOLD, "")
        + &step(
            "merge",
            "grep '^<<<<<<<' file && echo both > file",
            "merge_base = true",
        );
    let run = start_design(machine, &design);
    let log = machine.state().journal(&format!("{run}-2")).log_file();
    machine.until(&format!("grep holding {log:?}"));
    machine.sh(MOVE_THE_BASE);
    release(machine, &format!("{run}-2"));

    let shown = expect(
        machine,
        &run,
        "change:completed wait:completed merge:completed",
    );
    let git = "git -c safe.directory=/srv/app.git -C /srv/app.git";
    let branch = shown.branch();
    machine.sh(&format!("{git} merge-base --is-ancestor main {branch}"));
    assert_eq!(machine.sh(&format!("{git} show {branch}:file")), "both");
}

fn install_and_pair(machine: &Booted) {
    machine.sh("dpkg -i /packages/connect{d,-orchestrator}_*-1_*.deb");
    machine.sh("systemctl is-active connectd; systemctl is-enabled connectd connect-orchestrator");
    assert_eq!(
        machine.sh(
            "systemd-analyze verify --man=no connectd.service connect-orchestrator.service 2>&1"
        ),
        ""
    );
    // In a container, systemd passes over a protection that it cannot set up.
    let confined = machine.sh(&format!(
        "cd /proc/{}; cat status; grep ' / / ' mountinfo",
        machine.unit("MainPID")
    ));
    for sign in ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", " / / ro,"] {
        assert!(confined.contains(sign), "{sign} is not in {confined}");
    }
    let files = machine.sh("dpkg -L connectd connect-orchestrator");
    for name in ["connectd", "connect-orchestrator"] {
        assert!(
            files.contains(&format!("man1/{name}-serve.1.gz")),
            "{files}"
        );
        machine.sh(&format!(
            ". /usr/share/bash-completion/completions/{name}; complete -p {name}"
        ));
    }
    assert!(failure(&mut machine.command("connectd status")).contains("not paired"));

    machine.sh(ARRANGE);
    machine.sh("umask 077; connect-orchestrator enrol > token");
    machine.sh("connectd pair $CONNECT_URL --token-file token --repositories file:///srv/app.git");
    expect(
        machine,
        &start(machine, "echo new > file"),
        "work:completed",
    );
    machine.sh("connectd status; connectd doctor");
    assert_eq!(
        machine.sh("find $SHARED/state -maxdepth 2 ! -user connectd"),
        ""
    );
    machine.sh("curl -f 127.0.0.1:7422/readyz; curl -f 127.0.0.1:7421/healthz");
    let nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups connectd status";
    assert!(failure(&mut machine.command(nobody)).contains("sudo"));
}

fn reload(machine: &Booted) {
    let process = machine.unit("MainPID");
    machine.sh("cp /etc/connectd/policy.toml good; echo 'tols = []' >> /etc/connectd/policy.toml");
    failure(&mut machine.command("systemctl reload connectd"));
    assert!(failure(&mut machine.command("connectd status")).contains("the last good one"));
    machine.until("journalctl -u connectd -p err | grep tols");
    machine.sh(
        "(cat good; printf '[git]\\nbranch_prefix = \"bots/\"\\n') > /etc/connectd/policy.toml",
    );
    machine.sh("systemctl reload connectd");
    let run = start(machine, &format!("echo {SECRET} | tee file"));
    assert_eq!(
        expect(machine, &run, "work:completed").branch(),
        format!("bots/{run}")
    );
    assert!(
        machine
            .sh(&format!("connect-orchestrator run logs {run}"))
            .contains(SECRET)
    );
    machine.until(&format!(
        "journalctl -u connectd | grep 'run={run} attempt={run}-1.*completed'"
    ));
    assert_eq!(machine.unit("MainPID"), process);
}

fn reload_the_orchestrator(machine: &Booted) {
    let file = "/etc/connect-orchestrator/orchestrator.toml";
    let reload = "systemctl reload connect-orchestrator";
    machine.sh(&format!("echo '[enviroments.team]' > {file}"));
    failure(&mut machine.command(reload));
    machine.until("journalctl -u connect-orchestrator | grep 'did you mean'");
    machine.sh(&format!("echo '[environments.team]' > {file}; {reload}"));
    machine.sh("connect-orchestrator environments | grep team");
}

fn drain_and_take_a_secret(machine: &Booted) {
    let run = holding(machine);
    machine.sh("systemctl stop --no-block connectd");
    machine.until("connectd status | grep draining");
    release(machine, &format!("{run}-1"));
    expect(machine, &run, "work:completed");
    machine.until("systemctl show connectd -p ActiveState | grep =inactive");
    assert_eq!(machine.unit("Result"), "success");

    // The daemon masks a secret only if it could read it.
    let table = "[credentials.forge]\\nhost = \"git.example.com\"\\ntoken_file = \"secrets/forge.token\"\\n";
    machine.sh(&format!(
        "umask 077; echo {SECRET} > /etc/connectd/secrets/forge.token"
    ));
    machine.sh(&format!("printf '{table}' >> /etc/connectd/connectd.toml"));
    machine.sh(
        "printf 'WatchdogSec=10\\nTimeoutAbortSec=1\\n' >> /etc/systemd/system/connectd.service.d/local.conf",
    );
    machine.sh("systemctl daemon-reload; systemctl start connectd");
    let run = start(machine, &format!("echo before {SECRET}"));
    expect(machine, &run, "work:completed");
    let log = machine.sh(&format!("connect-orchestrator run logs {run}"));
    assert!(log.contains("before") && !log.contains(SECRET), "{log}");
    let doctor = machine
        .command("connectd doctor --image localhost/connectd-test-absent")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&doctor.stdout).contains("1 configured, all readable"),
        "{doctor:?}"
    );
}

fn recover_from_a_hang(machine: &Booted) {
    let run = holding(machine);
    machine.sh(&format!("kill -STOP {}", machine.unit("MainPID")));
    release(machine, &format!("{run}-2"));
    expect(machine, &run, "work:failed work:completed");
    machine.sh("journalctl -u connectd | grep 'Watchdog timeout'");
}

fn upgrade(machine: &Booted) {
    let pairing = machine.state().pairing_file();
    let kept = &format!("cat /etc/connectd/*.toml {pairing:?} | sha256sum");
    let before = machine.sh(kept);
    let process = machine.unit("MainPID");
    let run = holding(machine);
    machine.sh("dpkg -i /packages/connect{d,-orchestrator}_*-2_*.deb");
    machine.until("connectd status | grep draining");
    release(machine, &format!("{run}-1"));
    machine.until("connect-orchestrator run list");
    expect(machine, &run, "work:completed");
    expect(machine, &start(machine, "touch upgraded"), "work:completed");
    assert_ne!(machine.unit("MainPID"), process);
    assert_eq!(
        (machine.sh(kept), machine.unit("NRestarts").as_str()),
        (before, "0")
    );
}

fn start(machine: &Booted, script: &str) -> String {
    start_design(machine, &step("work", script, ""))
}

fn start_design(machine: &Booted, phases: &str) -> String {
    machine.sh(&format!(
        "cat > design.toml <<'EOF'\nname = 'test'\n{phases}EOF\n\
         connect-orchestrator run start design.toml --repo file:///srv/app.git --task task.md"
    ))
}

fn holding(machine: &Booted) -> String {
    let run = start(machine, &format!("{HOLD}; touch held"));
    let log = machine.state().journal(&format!("{run}-1")).log_file();
    machine.until(&format!("grep holding {log:?}"));
    run
}

fn release(machine: &Booted, attempt: &str) {
    let journal = machine.state().journal(attempt);
    let log = journal.log_file();
    let go = journal.inbox_file("go");
    machine.until(&format!("grep holding {log:?}; touch {go:?}"));
}

#[track_caller]
fn expect(machine: &Booted, run: &str, attempts: &str) -> Run {
    let show = format!(
        "connect-orchestrator run wait {run} --timeout 2m >&2 || true; connect-orchestrator run show {run} --json"
    );
    let shown = Run::from_json(serde_json::from_str(&machine.sh(&show)).unwrap());
    shown.assert_is("shipped", attempts);
    shown
}

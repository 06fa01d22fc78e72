//! One phase that uses at once all that depends on the engine.

use connect_tests::repository::ran_setup;
use connect_tests::upstream::{Upstream, site, trusted_authority};
use connect_tests::{Ran, World, assert_has};

const TOKEN: &str = "tok-81d4c07be2a95f36";

const KEYS: &str = r#"
egress = ['web']
limits.timeout = '10m'
requires = [{ run = 'curl -sSf http://server:8080/ -o /dev/null' }]

[setup]
run = 'mkdir out ~/cache; curl -sSf https://site.test/setup; echo warm | tee out/made > ~/cache/made'
folders = ['out', '~/cache']
egress = ['web']

[[services]]
image = 'localhost/connectd-base'
name = 'server'
port = 8080
command = ['sh', '-c', 'id -un > /run/user; exec python3 -m http.server -d /run 8080']
"#;

const SCRIPT: &str = r#"set -e
{
    id -un; test $(id -u) != 0
    grep -E '^(CapEff|CapBnd|NoNewPrivs):' /proc/self/status | xargs
    for place in / /dev /run /usr /sys/fs/cgroup /tmp /var/tmp ~ .; do
        if touch $place/probe 2>/dev/null; then rm $place/probe; echo $place; fi
    done | xargs
    cat /proc/1/environ 2>/dev/null || echo the shim is closed
    sleep 60 & kill $!
    curl -sS http://server:8080/user
    cat out/made ~/cache/made
} > /outbox/seen
curl -sSf https://site.test/phase
! curl -sf https://unlisted.test/ || exit
git mv src lib; rm README.md; echo new > added; chmod +x added
"#;

const SEEN: &str = "agent
CapEff: 0000000000000000 CapBnd: 0000000000000000 NoNewPrivs: 1
/tmp /var/tmp /home/agent .
the shim is closed
agent
warm
warm
";

/// Runs a phase with a set-up, a prerequisite, a service and a credential, which renames and deletes files.
pub(super) fn run(world: &World) -> Ran {
    world.write("key.token", TOKEN);
    let credential = "[credentials.key]\nhost = 'site.test'\ntoken_file = 'key.token'";
    let identity = trusted_authority(world, credential).issue(&["site.test"]);
    let site = Upstream::tls(site::router(), &identity);
    world.policy(&format!(
        "[[egress]]\nname = 'web'\nhost = 'site.test'\ncredential = 'key'\n{}",
        site.connect_to()
    ));

    let ran = world.script(SCRIPT, KEYS).completed();
    assert!(ran_setup(&ran));
    assert_eq!(ran.artefact("seen"), SEEN);

    assert_eq!(site.lines(), ["GET /setup", "GET /phase"]);
    assert_has(&site.seen()[1].header("authorization"), TOKEN);
    assert_eq!(ran.denied("egress"), ["unlisted.test", "unlisted.test:443"]);

    let changes = world.git(&["diff", "--name-status", "main", ran.commit()]);
    assert_eq!(
        changes,
        "D\tREADME.md\nA\tadded\nR100\tsrc/lib.py\tlib/lib.py"
    );
    world.assert_nothing_left();
    ran
}

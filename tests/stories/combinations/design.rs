//! A design whose phases have drawn features.

use connect_tests::fleet::step;
use connect_tests::provider::MODEL;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::model::{PHASE_COMMAND, Quirk};

/// The name of the check that ends every design.
pub(super) const CHECK: &str = "test";

/// What a phase with a scope may change.
pub(super) const SCOPE: [&str; 3] = ["work", "billing", "shared.txt"];

/// The same for every story, because each new one copies the whole image.
const AS_ROOT: &str = "curl -sSf https://site.test/setup%20as%20root; touch /etc/from-root";

/// The key of a phase that has a web server beside it.
const SERVICES: &str = "services = [{ image = 'localhost/connectd-base', name = 'web', port = 8080, \
    command = ['python3', '-m', 'http.server', '-d', '/tmp', '8080'] }]";

/// The base's dev container.
pub(super) const DEVCONTAINER: &str = r#"{
    "image": "localhost/connectd-base",
    "containerEnv": { "FROM_DEVCONTAINER": "yes" },
    "privileged": true,
    "remoteUser": "root",
}"#;

/// One phase, as the features that were drawn for it.
#[derive(Debug)]
pub(super) struct Phase {
    pub(super) name: String,
    pub(super) is_agent: bool,
    /// It counts only for an agent.
    quirk: Quirk,
    pub(super) may_edit: bool,
    pub(super) has_setup: bool,
    pub(super) has_root_setup: bool,
    pub(super) has_devcontainer: bool,
    pub(super) has_scope: bool,
    pub(super) has_prerequisite: bool,
    pub(super) has_service: bool,
    pub(super) merges: bool,
    pub(super) repeats: bool,
    pub(super) retries: u8,
    /// Holds the phase before it starts.
    pub(super) start_stop: Option<StopPoint>,
    /// Holds a change to `billing/`.
    pub(super) billing_stop: Option<StopPoint>,
}

/// One stop point of a phase.
#[derive(Debug)]
pub(super) struct StopPoint {
    pub(super) action: String,
    pub(super) irreversible: bool,
}

/// Draws the phases of a design.
pub(super) fn draw(random: &mut StdRng) -> Vec<Phase> {
    let count = random.random_range(2..=3);
    (1..=count)
        .map(|number| Phase::draw(random, format!("p{number}")))
        .collect()
}

/// Returns the design's text. `seed` keeps its set-up apart from those of other stories.
pub(super) fn source(phases: &[Phase], seed: u64) -> String {
    let has_list = phases.iter().any(|phase| phase.repeats);
    let list = has_list.then(|| step("list", "printf 'one\\ntwo\\n' > /outbox/items.txt", ""));
    list.into_iter()
        .chain(phases.iter().map(|phase| phase.table(seed)))
        .chain(phases.last().map(closing_check))
        .collect()
}

/// Returns a check with the dev container, set-up and service of the phase before it. It calls no site.
fn closing_check(last: &Phase) -> String {
    let mut command = "test ! -e /tmp/used; touch /tmp/used".to_owned();
    let mut keys = String::new();
    if last.has_devcontainer {
        command += "; test -n \"$FROM_DEVCONTAINER\"";
        keys += "devcontainer = true\n";
    }
    if last.has_setup {
        command += "; test -e cache/built";
        keys += "setup = { run = 'mkdir cache; touch cache/built', folders = ['cache'] }\n";
    }
    if last.has_service {
        command += "; curl -sSf -o /dev/null web:8080";
        keys += &format!("{SERVICES}\n");
    }
    format!(
        "[[phase]]\nname = '{CHECK}'\ntools = ['shell']\nrun = '{command}'\ncheck.tests = ['work']\n{keys}"
    )
}

impl Phase {
    fn draw(random: &mut StdRng, name: String) -> Self {
        let may_edit = random.random_bool(0.85);
        let mut stop_point = |subject: &str, chance: f64| {
            let action = format!("{subject} {name}");
            let irreversible = random.random_bool(0.5);
            random.random_bool(chance).then_some(StopPoint {
                action,
                irreversible,
            })
        };
        let start_stop = stop_point("Start", 0.35);
        let billing_stop = stop_point("Bill", 0.5).filter(|_| may_edit);
        Self {
            name,
            is_agent: random.random_bool(0.6),
            quirk: *Quirk::ALL.choose(random).unwrap(),
            may_edit,
            has_setup: random.random_bool(0.35),
            has_root_setup: random.random_bool(0.2),
            has_devcontainer: random.random_bool(0.3),
            has_scope: may_edit && random.random_bool(0.5),
            has_prerequisite: random.random_bool(0.3),
            has_service: random.random_bool(0.2),
            merges: may_edit && random.random_bool(0.5),
            repeats: random.random_bool(0.15),
            retries: random.random_range(0..3),
            start_stop,
            billing_stop,
        }
    }

    /// Lists its stop points.
    pub(super) fn stop_points(&self) -> impl Iterator<Item = &StopPoint> {
        self.start_stop.iter().chain(&self.billing_stop)
    }

    fn table(&self, seed: u64) -> String {
        let work = if self.is_agent {
            format!("model = {MODEL:?}\n{}", self.quirk.keys())
        } else {
            format!("run = {PHASE_COMMAND:?}")
        };
        let tools = if self.may_edit {
            "['shell', 'edit']"
        } else {
            "['shell']"
        };
        let mut lines = vec![
            format!("[[phase]]\nname = {:?}\n{work}", self.name),
            format!(
                "tools = {tools}\negress = ['site']\nretries = {}",
                self.retries
            ),
        ];

        let setup =
            format!("curl -sSf https://site.test/setup; mkdir cache; echo {seed} > cache/built");
        let ask_service = if self.has_service {
            "curl -sSf -o /dev/null web:8080; "
        } else {
            ""
        };
        let check = format!(
            "{ask_service}curl -sSf https://site.test/check; echo stray > work/from-check.txt"
        );
        let features = [
            (
                self.has_setup,
                format!("setup.run = {setup:?}\nsetup.folders = ['cache']"),
            ),
            (self.has_root_setup, format!("setup.as_root = {AS_ROOT:?}")),
            (self.has_devcontainer, "devcontainer = true".to_owned()),
            (self.has_scope, format!("scope = {SCOPE:?}")),
            (
                self.has_prerequisite,
                format!("requires = [{{ run = {check:?} }}]"),
            ),
            (self.has_service, SERVICES.to_owned()),
            (self.merges, "merge_base = true".to_owned()),
            (self.repeats, "for_each = 'list/items.txt'".to_owned()),
        ];
        lines.extend(
            features
                .into_iter()
                .filter(|(is_drawn, _)| *is_drawn)
                .map(|(_, line)| line),
        );

        for (point, paths) in [
            (&self.start_stop, "[]"),
            (&self.billing_stop, "['billing']"),
        ] {
            if let Some(StopPoint {
                action,
                irreversible,
            }) = point
            {
                lines.push(format!(
                    "[[phase.stop_points]]\naction = {action:?}\nirreversible = {irreversible}\npaths = {paths}"
                ));
            }
        }
        lines.join("\n") + "\n"
    }
}

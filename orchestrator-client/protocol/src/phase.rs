//! Defines a phase's wire format, which is separate from its format in files.
//!
//! The two programs are upgraded at different times, so a device may be sent a key that it does not
//! know. Ignoring the key could run the phase with less protection than its author asked for. Failing
//! to read the whole assignment would leave the attempt with that device until its lease runs out.
//! So an assignment carries the phase as plain JSON, the device decodes it strictly in a second step,
//! and it declines the attempt if that fails.
//!
//! Keys at their defaults are not sent, so an older device still takes every phase that does not use
//! a newer key. It follows that a key's default must never change.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use connect_policy::{
    CheckChoice, Command, Context, Deliver, DevContainerChoice, DevContainerExtras, Effort,
    EnvName, ImageRef, LimitRequest, McpRequest, ModelRef, Name, PathPattern, Phase, PhaseName,
    Requirement, Reviewer, SddRole, Service, Setup, StopPoint, Tool,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::ser::Error as _;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

/// The phase in an assignment, which the device has yet to decode.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EncodedPhase(Map<String, Value>);

/// The phase has a key or a value that this version does not know.
///
/// The advice comes before the cause, which can be long, because the reason for a decline is cut short.
#[derive(Debug, thiserror::Error)]
#[error(
    "connectd {} does not understand `{key}` in the phase; upgrade it ({cause})",
    env!("CARGO_PKG_VERSION")
)]
pub struct UnreadablePhase {
    /// The path to the key, such as `services[0].gpus`.
    key: String,
    cause: serde_json::Error,
}

impl EncodedPhase {
    /// Encodes the keys that a device acts on, and leaves out those that steer the run.
    pub fn encode(phase: Phase) -> Self {
        let keys = to_object(&WirePhase::from(phase));
        Self(keys.expect("a phase is a table of plain data"))
    }

    /// Decodes the phase, and refuses an unknown key at any depth.
    pub fn decode(&self) -> Result<Phase, UnreadablePhase> {
        match serde_path_to_error::deserialize::<_, WirePhase>(&self.0) {
            Ok(phase) => Ok(phase.into()),
            Err(error) => Err(UnreadablePhase {
                key: error.path().to_string(),
                cause: error.into_inner(),
            }),
        }
    }
}

impl JsonSchema for EncodedPhase {
    fn schema_name() -> Cow<'static, str> {
        "Phase".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        WirePhase::json_schema(generator)
    }
}

/// What a device is to run: a command or a model, and what it asks for. Each key means what it does
/// in a design. Keys at their defaults are left out, and a device declines a key that it does not know.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WirePhase {
    name: PhaseName,
    /// Always sent. With `devcontainer`, the default image stands for the dev container's.
    #[serde(default)]
    image: ImageRef,
    #[serde(default, skip_serializing_if = "is_default")]
    devcontainer: DevContainerChoice,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    check: CheckChoice,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<ModelRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_prompt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    harness: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<Effort>,
    #[serde(default, skip_serializing_if = "is_default")]
    tools: BTreeSet<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commands: Option<Vec<Command>>,
    #[serde(default, skip_serializing_if = "is_default")]
    egress: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    mcp: Vec<McpRequest>,
    #[serde(default, skip_serializing_if = "is_default")]
    env: BTreeMap<EnvName, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Vec<PathPattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope_from: Option<Name>,
    #[serde(default, skip_serializing_if = "is_default")]
    requires: Vec<Table<Requirement>>,
    #[serde(default, skip_serializing_if = "is_default")]
    stop_points: Vec<Table<StopPoint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<Table<Context>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_budget: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sdd: Option<SddRole>,
    #[serde(default, skip_serializing_if = "is_default")]
    limits: Table<LimitRequest>,
    #[serde(default, skip_serializing_if = "is_default")]
    services: Vec<Table<Service>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    setup: Option<Table<Setup>>,
    #[serde(default, skip_serializing_if = "is_default")]
    merge_base: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deliver: Option<Deliver>,
    #[serde(default, skip_serializing_if = "is_default")]
    reviewers: Vec<Reviewer>,
}

impl From<Phase> for WirePhase {
    fn from(phase: Phase) -> Self {
        Self {
            name: phase.name,
            image: phase.image,
            devcontainer: phase.devcontainer,
            run: phase.run,
            check: phase.check,
            model: phase.model,
            system_prompt: phase.system_prompt,
            harness: phase.harness,
            effort: phase.effort,
            tools: phase.tools,
            commands: phase.commands,
            egress: phase.egress,
            mcp: phase.mcp,
            env: phase.env,
            scope: phase.scope,
            scope_from: phase.scope_from,
            requires: phase.requires.into_iter().map(Table).collect(),
            stop_points: phase.stop_points.into_iter().map(Table).collect(),
            context: phase.context.map(Table),
            context_budget: phase.context_budget,
            sdd: phase.sdd,
            limits: Table(phase.limits),
            services: phase.services.into_iter().map(Table).collect(),
            setup: phase.setup.map(Table),
            merge_base: phase.merge_base,
            deliver: phase.deliver,
            reviewers: phase.reviewers,
        }
    }
}

/// Names every field, so that a new key does not compile until someone decides whether it is sent.
impl From<WirePhase> for Phase {
    fn from(wire: WirePhase) -> Self {
        Self {
            name: wire.name,
            image: wire.image,
            devcontainer: wire.devcontainer,
            run: wire.run,
            check: wire.check,
            model: wire.model,
            system_prompt: wire.system_prompt,
            harness: wire.harness,
            effort: wire.effort,
            tools: wire.tools,
            commands: wire.commands,
            egress: wire.egress,
            mcp: wire.mcp,
            env: wire.env,
            scope: wire.scope,
            scope_from: wire.scope_from,
            requires: wire.requires.into_iter().map(Table::inner).collect(),
            stop_points: wire.stop_points.into_iter().map(Table::inner).collect(),
            context: wire.context.map(Table::inner),
            context_budget: wire.context_budget,
            sdd: wire.sdd,
            limits: wire.limits.inner(),
            services: wire.services.into_iter().map(Table::inner).collect(),
            setup: wire.setup.map(Table::inner),
            merge_base: wire.merge_base,
            deliver: wire.deliver,
            reviewers: wire.reviewers,

            // Only the device works this out.
            from_devcontainer: DevContainerExtras::default(),

            // Only the orchestrator acts on these.
            labels: None,
            on_failure: None,
            retries: None,
            approval: None,
            next: None,
            max_visits: None,
            for_each: None,
            on_event: None,
        }
    }
}

// A table inside a phase, which is sent without the keys that are at their defaults. The table's own
// serialization has to keep them: a stop point's id is a hash of it. (A doc comment here would replace
// each table's description in the API's schema.)
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Table<T>(T);

impl<T> Table<T> {
    fn inner(self) -> T {
        self.0
    }
}

impl<T: Serialize + DeserializeOwned + PartialEq> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = to_object(&self.0).map_err(S::Error::custom)?;
        let names: Vec<String> = keys.keys().cloned().collect();
        for name in names {
            // A key is at its default if the table reads the same without it.
            let mut fewer = keys.clone();
            fewer.remove(&name);
            if T::deserialize(&fewer).is_ok_and(|read| read == self.0) {
                keys = fewer;
            }
        }
        keys.serialize(serializer)
    }
}

fn to_object(table: &impl Serialize) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_value(serde_json::to_value(table)?)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn phase(keys: &Value) -> Phase {
        Phase::deserialize(keys).unwrap()
    }

    fn sent(keys: &Value) -> Value {
        serde_json::to_value(EncodedPhase::encode(phase(keys))).unwrap()
    }

    fn received(keys: &Value) -> Result<Phase, UnreadablePhase> {
        EncodedPhase::deserialize(keys).unwrap().decode()
    }

    /// Every key that a device acts on, none at its default.
    fn every_key() -> Value {
        json!({
            "name": "p", "image": "localhost/other", "run": "true", "model": "main/big",
            "system_prompt": "Be brief.", "harness": "codex", "tools": ["edit", "shell"],
            "commands": [], "egress": ["crates"], "env": {"A": ""}, "scope": [],
            "scope_from": "paths", "requires": [{"file": "a.md", "fix": "Write it."}],
            "stop_points": [{"action": "a", "needs": "expert", "irreversible": true, "paths": ["a"]}],
            "context": {"task": ["a"], "files": ["b"], "standing": ["c"], "architecture": "d"},
            "context_budget": 9, "sdd": "review", "limits": {"cpus": 0.5, "budget_usd": "1.5"},
            "services": [{"image": "localhost/db", "env": {"A": "b"}, "command": [], "writable": ["/a"]}],
            "setup": {"run": "make", "folders": ["target"], "key_files": ["a"], "egress": []},
            "merge_base": true, "deliver": "pull_request", "reviewers": ["ada"], "effort": "high",
            "devcontainer": true, "check": {"tests": ["tests/**"]},
        })
    }

    #[test]
    fn every_key_arrives_at_this_version_and_at_earlier_ones() {
        let original = phase(&every_key());
        let sent = sent(&every_key());
        assert_eq!(received(&sent).unwrap(), original);
        // Earlier daemons read the wire with the file format's type.
        assert_eq!(phase(&sent), original);
    }

    #[test]
    fn keys_at_their_defaults_are_not_sent_and_are_accepted() {
        let short = json!({
            "name": "p", "image": "localhost/connectd-base", "context": {},
            "stop_points": [{"action": "a"}], "services": [{"image": "localhost/db"}],
            "setup": {"run": "make", "folders": ["target"]},
        });
        let as_earlier_orchestrators_send = json!({
            "name": "p", "image": "localhost/connectd-base", "tools": [], "egress": [], "env": {},
            "requires": [], "limits": {}, "context": {"task": [], "files": [], "standing": []},
            "stop_points": [{"action": "a", "needs": "approval", "irreversible": false, "paths": []}],
            "services": [{"image": "localhost/db", "env": {}}],
            "setup": {"run": "make", "folders": ["target"], "key_files": []},
        });
        assert_eq!(sent(&as_earlier_orchestrators_send), short);
        for keys in [&short, &as_earlier_orchestrators_send] {
            assert_eq!(received(keys).unwrap(), phase(&short));
        }
    }

    /// Version 0.1.0 refuses a key of `setup` that it does not know, as this one does.
    #[test]
    fn as_root_is_sent_inside_setup_and_only_if_it_is_used() {
        for setup in [
            json!({"as_root": "apt-get update"}),
            json!({"as_root": "apt-get update", "run": "make", "folders": ["target"]}),
            json!({"run": "", "folders": ["target"]}),
        ] {
            let keys = json!({"name": "p", "setup": setup});
            assert_eq!(sent(&keys)["setup"], setup);
            assert_eq!(received(&sent(&keys)).unwrap(), phase(&keys));
        }
    }

    #[test]
    fn keys_that_steer_the_run_are_neither_sent_nor_accepted() {
        let keys = json!({"name": "p", "retries": 2});
        assert_eq!(sent(&keys).get("retries"), None);
        assert_eq!(received(&keys).unwrap_err().key, "retries");
    }

    #[test]
    fn a_dev_container_is_sent_by_its_choice_alone() {
        let off = json!({"name": "p", "devcontainer": false});
        assert_eq!(sent(&off).get("devcontainer"), None);
        let named = json!({"name": "p", "devcontainer": "a/devcontainer.json"});
        assert_eq!(received(&sent(&named)).unwrap(), phase(&named));

        let extras = json!({"name": "p", "from_devcontainer": {}});
        assert_eq!(received(&extras).unwrap_err().key, "from_devcontainer");
    }

    #[test]
    fn an_unknown_key_at_any_depth_is_named() {
        for (table, expected) in [
            ("", "newer"),
            ("/requires/0", "requires[0].newer"),
            ("/stop_points/0", "stop_points[0].newer"),
            ("/context", "context.newer"),
            ("/limits", "limits.newer"),
            ("/services/0", "services[0].newer"),
            ("/setup", "setup.newer"),
            ("/check", "check.newer"),
        ] {
            let mut keys = every_key();
            keys.pointer_mut(table).unwrap()["newer"] = json!(true);
            let message = received(&keys).unwrap_err().to_string();
            let advice = format!("`{expected}` in the phase; upgrade it");
            assert!(message.contains(&advice), "{message}");
        }
    }

    #[test]
    fn an_unknown_value_is_named_by_its_key() {
        let keys = json!({"name": "p", "tools": ["shell", "browse"]});
        assert_eq!(received(&keys).unwrap_err().key, "tools[1]");
    }
}

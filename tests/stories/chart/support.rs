//! Runs Helm on the chart, and reads what it renders.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use connect_tests::{new_folder, test_tool};
use serde_json::{Value, json};

/// Returns the path of a file of the project.
pub(super) fn project_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

/// Returns a JSON file of the project.
pub(super) fn project_json(name: &str) -> Value {
    serde_json::from_slice(&fs::read(project_file(name)).unwrap()).unwrap()
}

/// Runs Helm with these arguments on the chart. Returns its output, or else its error.
pub(super) fn helm(arguments: &[&str], values: &Value) -> Result<String, String> {
    let home = new_folder();
    let file = home.path().join("values.json");
    fs::write(&file, values.to_string()).unwrap();
    let mut helm = Command::new(test_tool("helm/bin/helm"));
    helm.env_clear().env("HOME", home.path()).args(arguments);
    helm.arg(project_file("deploy/helm/connectd"));
    let output = helm.arg("--values").arg(file).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr) + &text(output.stdout))
    }
}

/// The objects of a release.
pub(super) struct Rendered(pub(super) Vec<Value>);

impl Rendered {
    /// Renders the release `connectd` in the namespace `connect`.
    pub(super) fn with(values: &Value) -> Result<Self, String> {
        let yaml = helm(&["template", "--namespace", "connect", "connectd"], values)?;
        Ok(Self(serde_saphyr::from_multiple(&yaml).unwrap()))
    }

    /// Returns the first object of this kind and name.
    #[track_caller]
    pub(super) fn get(&self, kind: &str, name: &str) -> &Value {
        let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
        self.0.iter().find(is_it).unwrap()
    }

    /// Whether it has an object of this kind.
    pub(super) fn has(&self, kind: &str) -> bool {
        self.0.iter().any(|object| object["kind"] == kind)
    }
}

/// Returns the fewest values that give the pool `main`.
pub(super) fn one_pool() -> Value {
    json!({"pools": {"main": {"policy": {"repositories": ["https://git.example.com/acme/*"]}}}})
}

/// Returns [`one_pool`] with more values, each at a path such as `pools.main.replicas`.
pub(super) fn one_pool_with(more: &Value) -> Value {
    let mut values = one_pool();
    for (path, value) in more.as_object().unwrap() {
        let keys = path.split('.');
        *keys.fold(&mut values, |table, key| &mut table[key]) = value.clone();
    }
    values
}

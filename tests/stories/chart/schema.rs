//! A wrong value stops the installation, and is named.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use connect_tests::{binary, new_folder};
use serde_json::{Value, json};

use super::support::{Rendered, one_pool_with, project_json};

#[test]
fn a_wrong_value_is_refused_and_named() {
    let hpa_from_nothing = json!({"enabled": true, "minReplicas": 0});
    let elsewhere = json!({"enabled": false, "url": "https://connect.example.com"});
    let with_password = json!("postgres://connect:password@db/connect");
    for (path, value, named) in [
        ("workers", json!({}), "workers"),
        ("pools.Main", json!({}), "Main"),
        ("pools.other", json!({}), "pools.other: list what it may"),
        ("pools.main.replicas", json!(-1), "replicas"),
        ("pools.main.labels", json!(["two words"]), "labels"),
        ("pools.main.storage.size", json!("50GiB"), "size"),
        ("pools.main.policy.tools", json!(["shel"]), "tools"),
        ("pools.main.policy.limits.budget", json!(1), "budget"),
        ("pools.main.policyConfigMap", json!("ours"), "keep one"),
        ("pools.main.settings.state_dir", json!("/"), "state_dir"),
        ("pools.main.settings.providers.a.key", json!("k"), "key"),
        ("pools.main.autoscaling", hpa_from_nothing, "keda"),
        ("orchestrator", elsewhere, "tokenSecret"),
        ("orchestrator.enabled", json!(false), "url"),
        ("orchestrator.replicas", json!(2), "storage"),
        ("orchestrator.storage.enabled", json!(false), "database"),
        ("orchestrator.ingress.enabled", json!(true), "host"),
        ("orchestrator.settings.database.url", with_password, "url"),
        ("orchestrator.settings.lease", json!(60), "lease"),
    ] {
        let Err(error) = Rendered::with(&one_pool_with(&json!({path: value}))) else {
            panic!("{path} = {value} was taken");
        };
        assert!(error.contains(named), "{path}: {error}");
    }
}

#[test]
fn the_schema_has_the_policys_own() {
    let mut policy = project_json("policies/policy.schema.json");
    let keys = policy.as_object_mut().unwrap();
    keys.remove("$schema");
    let mut expected = keys.remove("definitions").unwrap();
    expected["Policy"] = policy;

    let chart = project_json("deploy/helm/connectd/values.schema.json");
    for (name, definition) in expected.as_object().unwrap() {
        // Some versions of jq write 2.0 as 2.
        let spelling = |value: &Value| value.to_string().replace(".0,", ",");
        let is_current = spelling(&chart["definitions"][name]) == spelling(definition);
        assert!(is_current, "run deploy/helm/copy-policy-schema for {name}");
    }
}

#[test]
fn the_schema_has_each_key_of_both_programs_settings_that_the_chart_does_not_set() {
    let schema = project_json("deploy/helm/connectd/values.schema.json");
    let of_daemon = [
        "state_dir",
        "policy",
        "monitor",
        "pairing",
        "name",
        "labels",
    ];
    for (definition, command, left_out) in [
        ("daemonSettings", "connectd key", &of_daemon[..]),
        (
            "orchestratorSettings",
            "connect-orchestrator check",
            &["tls", "pools"],
        ),
    ] {
        for (header, table) in tables_of(&schema["definitions"][definition]) {
            let mut expected = keys_taken(command, &header);
            expected.retain(|key| !left_out.contains(&key.as_str()));
            let in_schema = table["properties"].as_object().unwrap().keys().cloned();
            assert_eq!(in_schema.collect::<BTreeSet<_>>(), expected, "{header}");
        }
    }
}

/// Lists the schemas of a file's top and of each of its tables, with the header that opens one.
fn tables_of(file: &Value) -> Vec<(String, &Value)> {
    let mut tables = vec![(String::new(), file)];
    for (key, value) in file["properties"].as_object().unwrap() {
        tables.push((format!("[{key}]"), value));
        tables.push((format!("[{key}.name]"), &value["additionalProperties"]));
        tables.push((format!("[[{key}]]"), &value["items"]));
    }
    tables.retain(|(_, table)| table["properties"].is_object());
    tables
}

/// Returns the keys that a program names when it refuses another below `header`.
fn keys_taken(command: &str, header: &str) -> BTreeSet<String> {
    let folder = new_folder();
    let file = folder.path().join("settings.toml");
    fs::write(&file, format!("{header}\nzzzzzzzz = 1")).unwrap();
    let (program, subcommand) = command.split_once(' ').unwrap();
    let mut command = Command::new(binary(program));
    let output = command
        .args([subcommand, "--config"])
        .arg(file)
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let (_, list) = said.split_once("use one of").expect(&said);
    let names = list.lines().next().unwrap().split('`').skip(1).step_by(2);
    names.map(str::to_owned).collect()
}

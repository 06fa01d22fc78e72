//! What the chart renders keeps the manual's word, and both programs take its files.

use std::fs;
use std::process::Command;

use connect_tests::fleet::text;
use connect_tests::server::Authority;
use connect_tests::{binary, new_folder, succeed};
use serde_json::{Value, json};

use super::support::{Rendered, helm, one_pool, one_pool_with};

const ORCHESTRATOR: &str = "connectd-orchestrator";
const POOL: &str = "connectd-worker-main";

/// Values that turn on all that the defaults leave off.
fn everything() -> Value {
    one_pool_with(&json!({
        "workerNamespace": "workers",
        "images.pullSecrets": ["registry"],
        "orchestrator.replicas": 2,
        "orchestrator.storage.enabled": false,
        "orchestrator.settings.database": {"url": "postgres://connect@db/connect", "connections": 8},
        "orchestrator.settings.s3": {"endpoint": "https://s3.example.com", "bucket": "b", "role": "instance"},
        "orchestrator.ingress": {"enabled": true, "host": "connect.example.com"},
        "pools.main.labels": ["gpu"],
        "pools.main.autoscaling.enabled": true,
        "pools.main.nodeSelector": {"agents": "true"},
        "pools.main.volumes": [{"name": "agents", "emptyDir": {}}],
        "pools.main.volumeMounts": [{"name": "agents", "mountPath": "/opt/agents"}],
        "pools.idle": {
            "policyConfigMap": "ours",
            "autoscaling": {"enabled": true, "kind": "keda", "minReplicas": 0, "prometheusUrl": "http://prometheus"},
        },
        "monitoring": {"podMonitor": true, "alerts": true, "dashboard": true, "labels": {"release": "ours"}},
    }))
}

fn pod_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

#[test]
fn the_chart_lints_and_only_the_engine_is_privileged() {
    for values in [one_pool(), everything()] {
        helm(&["lint", "--strict"], &values).unwrap();
        let rendered = Rendered::with(&values).unwrap();
        let orchestrator = pod_of(rendered.get("Deployment", ORCHESTRATOR));
        let worker = pod_of(rendered.get("StatefulSet", POOL));
        for pod in [orchestrator, worker] {
            assert_eq!(pod["automountServiceAccountToken"], false);
            let [program] = pod["containers"].as_array().unwrap().as_slice() else {
                panic!("{pod}");
            };
            let context = &program["securityContext"];
            assert_eq!(context["runAsNonRoot"], true);
            assert_eq!(context["allowPrivilegeEscalation"], false);
            assert_eq!(context["capabilities"], json!({"drop": ["ALL"]}));
        }
        assert!(orchestrator["initContainers"].is_null());
        let engine = &worker["initContainers"][0];
        assert_eq!(engine["securityContext"], json!({"privileged": true}));
        assert!(!engine["volumeMounts"].to_string().contains("secrets"));
    }
}

#[test]
fn each_option_renders_its_objects() {
    let all = Rendered::with(&everything()).unwrap();
    let few = Rendered::with(&one_pool()).unwrap();
    for kind in [
        "HorizontalPodAutoscaler",
        "Ingress",
        "PodDisruptionBudget",
        "PodMonitor",
        "PrometheusRule",
        "ScaledObject",
    ] {
        assert!(all.has(kind) && !few.has(kind), "{kind}");
    }
    assert!(few.has("PersistentVolumeClaim") && !all.has("PersistentVolumeClaim"));
    assert!(all.get("StatefulSet", POOL)["spec"]["replicas"].is_null());
    let from_nothing = all.get("ScaledObject", "connectd-worker-idle");
    assert_eq!(from_nothing["spec"]["minReplicaCount"], 0);

    let token = format!("{POOL}-token");
    let copies = all.0.iter().filter(|it| it["metadata"]["name"] == token);
    let [ours, theirs] = copies.collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(ours["data"], theirs["data"]);
    assert_eq!(theirs["metadata"]["namespace"], "workers");

    let workers_only = Rendered::with(&one_pool_with(&json!({
        "orchestrator": {"enabled": false, "url": "https://connect.example.com"},
        "pools.main.tokenSecret": "ours",
    })));
    let workers_only = workers_only.unwrap();
    assert!(!workers_only.has("Deployment") && !workers_only.has("Secret"));
}

#[test]
fn a_pools_own_nothing_outranks_the_default() {
    let rendered = Rendered::with(&one_pool_with(&json!({
        "poolDefaults.policy.root_setup": true,
        "pools.main.policy.root_setup": false,
        "pools.main.policy.tools": [],
        "pools.main.replicas": 0,
    })));
    let rendered = rendered.unwrap();
    assert_eq!(rendered.get("StatefulSet", POOL)["spec"]["replicas"], 0);
    let files = &rendered.get("ConfigMap", &format!("{POOL}-policy"))["data"];
    let policy = text(&files["policy.toml"]);
    assert!(policy.contains("root_setup = false\n"), "{policy}");
    assert!(policy.contains("tools = []\n"), "{policy}");
}

#[test]
fn a_changed_policy_replaces_no_pod_and_changed_settings_do() {
    let template_with = |more: Value| {
        let rendered = Rendered::with(&one_pool_with(&more)).unwrap();
        rendered.get("StatefulSet", POOL)["spec"]["template"].clone()
    };
    let usual = template_with(json!({}));
    assert_eq!(usual, template_with(json!({"pools.main.policy.tools": []})));
    let busier = json!({"pools.main.settings.concurrency": 8});
    assert_ne!(usual, template_with(busier));
}

#[test]
fn both_programs_take_the_rendered_files_and_text_stays_text() {
    let script = "make \"a\\b\" {{ .Values }} <é>\n\ttest # 'x'\n";
    let rendered = Rendered::with(&one_pool_with(&json!({
        "orchestrator.settings.environments.payments.monthly_budget_usd": 2_000_000,
        "pools.main.policy.limits": {"turns": 1_000_000, "cpus": 2, "budget_usd": 0.1},
        "pools.main.policy.checks.test.run": script,
        "pools.main.policy.egress": [{"host": "api.example.com", "port": 8443}],
        "pools.main.settings.providers.main": {"kind": "anthropic", "key_file": "secrets/main.key"},
    })));
    let rendered = rendered.unwrap();
    let folder = new_folder();
    let write = |name: &str, content: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    let file = |map: &str, name: &str| text(&rendered.get("ConfigMap", map)["data"][name]);
    let policy = file(&format!("{POOL}-policy"), "policy.toml");
    write("policy.d/policy.toml", policy);
    let settings = file(&format!("{POOL}-settings"), "connectd.toml");
    write("connectd.toml", settings);
    write("orchestrator.toml", file(ORCHESTRATOR, "orchestrator.toml"));
    let identity = Authority::default().issue(&["localhost"]);
    write("tls/tls.crt", &identity.certificate);
    write("tls/tls.key", &identity.key);
    write("tokens/pools/main", &"a".repeat(48));

    let run = |program: &str, arguments: &str| {
        let mut command = Command::new(binary(program));
        command.current_dir(folder.path());
        succeed(command.args(arguments.split(' ')));
    };
    run("connectd", "--config connectd.toml policy check");
    let check = "check --config orchestrator.toml --listen 0.0.0.0:7420";
    run("connect-orchestrator", check);
    let parsed: toml::Table = policy.parse().unwrap();
    assert_eq!(parsed["checks"]["test"]["run"].as_str(), Some(script));
}

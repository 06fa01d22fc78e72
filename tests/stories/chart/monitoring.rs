//! The alerts and the dashboard name only metrics that the programs have.

use std::fs;

use connect_tests::fleet::http::{Http, ok};
use connect_tests::fleet::{Fleet, Orchestrator, step, text};

use super::support::project_file;

#[test]
fn every_metric_in_the_alerts_and_the_dashboard_exists() {
    let fleet = Fleet::new(Orchestrator::POOL, "");
    let run = fleet.start(&[step("a", "curl https://unlisted.test; true", "")]);
    fleet.expect(&run, "shipped", "a:completed");
    let status = fleet.daemon.status();
    let (_, address) = text(&status["service"]["detail"])
        .split_once("metrics at ")
        .unwrap();
    let daemon = Http::new(address.trim_end_matches("/metrics"), &[]);
    let pages = [&fleet.monitor, &daemon].map(|it| ok(it.request("GET /metrics")));
    let is_in_name = |c: char| c.is_ascii_lowercase() || c == '_';
    let lines = pages.iter().flat_map(|page| text(page).lines());
    let names: Vec<_> = lines
        .filter_map(|line| line.split(|c| !is_in_name(c)).next())
        .collect();

    for file in ["alerts.yaml", "dashboard.json"] {
        let path = project_file("deploy/helm/connectd/monitoring").join(file);
        let content = fs::read_to_string(path).unwrap();
        let words = content.split(|c| !is_in_name(c));
        let is_metric = |word: &&str| word.starts_with("connect_") || word.starts_with("connectd_");
        let metrics: Vec<_> = words.filter(is_metric).collect();
        assert!(metrics.len() > 10, "{file}");
        for metric in metrics {
            assert!(names.contains(&metric), "{file} has {metric}");
        }
    }
}

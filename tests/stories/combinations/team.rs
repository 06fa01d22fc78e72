//! The team that owns the stories' repository. Its developer gives the orders, and its environment
//! changes while attempts run.

use std::cell::Cell;
use std::process::Command;

use connect_tests::eventually;
use connect_tests::fleet::Orchestrator;
use connect_tests::fleet::http::{ok, send};
use connect_tests::fleet::text;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::Value;

const DEVELOPER: &str = "dana";
const ENVIRONMENTS: [&str; 2] = ["odd", "even"];

/// The tokens of the team's developer and of an outsider.
pub(super) struct Team {
    repository: String,
    developer: String,
    outsider: String,
    reloads: Cell<usize>,
    founded_on: Date,
}

impl Team {
    /// Gives the repository to a new team.
    pub(super) fn found(orchestrator: &Orchestrator, repository: &str) -> Self {
        reload(orchestrator, repository, ENVIRONMENTS[0]);
        let create = ["token", "create", "--role", "developer"];
        let of_team = [&create[..], &[DEVELOPER, "--team", "owners"]].concat();
        let developer = eventually("the team", || {
            let output = orchestrator.command(&of_team).output().unwrap();
            output.status.success().then_some(output.stdout)
        });
        Self {
            repository: repository.to_owned(),
            developer: String::from_utf8(developer).unwrap().trim().to_owned(),
            outsider: orchestrator.cli(&[&create[..], &["outsider"]].concat()),
            reloads: Cell::new(0),
            founded_on: today(),
        }
    }

    /// Returns a client command that calls as the team's developer.
    pub(super) fn command(&self, orchestrator: &Orchestrator, arguments: &[&str]) -> Command {
        let mut command = orchestrator.command(arguments);
        command.env("CONNECT_TOKEN", &self.developer);
        command
    }

    /// Gives the team its other environment.
    pub(super) fn change_environment(&self, orchestrator: &Orchestrator) {
        self.reloads.set(self.reloads.get() + 1);
        let environment = ENVIRONMENTS[self.reloads.get() % 2];
        reload(orchestrator, &self.repository, environment);
        eventually("the other environment", || {
            let visible = ok(orchestrator.api("GET /environments", &self.developer));
            (visible[0]["name"] == environment).then_some(())
        });
    }

    /// Checks a run that has ended: the outsider cannot see it, each order is an audit event, and
    /// all that runs have cost is charged once to an environment, and once to the pool.
    pub(super) fn check(&self, orchestrator: &Orchestrator, run: &str) {
        let as_outsider = orchestrator.api(&format!("GET /runs/{run}"), &self.outsider);
        assert_eq!(send(as_outsider).0, 404);

        let history = orchestrator.json(&["run", "history", run]);
        let orders = items(&history).filter(|entry| entry["by"] == DEVELOPER);
        let events = orchestrator.audit_trail().into_iter();
        let subject = format!("run:{run}");
        let audited =
            events.filter(|event| event["actor"] == DEVELOPER && event["subject"] == subject);
        assert_eq!(audited.count(), orders.count());

        let runs = orchestrator.json(&["run", "list", "--limit", "1000"]);
        let environments = orchestrator.json(&["environments"]);
        assert_eq!(total(&environments, "spent_usd"), total(&runs, "cost_usd"));

        // The pool's total starts afresh at midnight.
        if today() == self.founded_on {
            let spent = orchestrator.metric("connect_pool_spent_today_usd{pool=\"main\"}");
            assert_eq!(spent, total(&runs, "cost_usd").to_f64());
        }
    }
}

fn reload(orchestrator: &Orchestrator, repository: &str, environment: &str) {
    orchestrator.reload(&format!(
        "[environments.odd]\n[environments.even]\n\
         [teams.owners]\nrepositories = [{repository:?}]\nenvironment = {environment:?}\n{}",
        Orchestrator::POOL
    ));
}

fn today() -> Date {
    Timestamp::now().to_zoned_datetime(TimeZone::UTC).date()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn total(array: &Value, key: &str) -> Decimal {
    let amounts = items(array).map(|item| text(&item[key]).parse::<Decimal>().unwrap());
    amounts.sum()
}

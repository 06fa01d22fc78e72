//! Checks, on SQLite, what the store does with runs in an older or a newer format.

use std::sync::Arc;
use std::time::Duration;

use connect_policy::{Id, Span};
use connect_protocol::pairing::{NewEnrolment, TokenApplicant};
use connect_protocol::runs::{Control, NewRun, Paging, RunFilter, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::actor::Actor;
use super::claims::Claimed;
use super::clock::now;
use super::database::Location;
use super::devices::AuthenticatedDevice;
use super::funding::SpendingLimits;
use super::handle::Store;
use super::notices::Subject;
use super::reach::Reach;
use super::run_format::RUN_FORMAT;
use super::runs::{Origin, Task};
use super::sql::{sql, sql_column};
use crate::config::{Config, NotifyEvent};
use crate::error::{Error, Result};

const DESIGN: &str = "name = 'd'\n[[phase]]\nname = 'a'\nrun = 'true'\ntools = ['shell']";
/// A state that no version before the newer one can parse.
const STRANGE_STATE: &str = r#"{"stage":"from the future"}"#;

/// A store with one design, in a folder of its own.
struct Fixture {
    store: Store,
    folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let store = open(&folder).await;
        store
            .save_design(None, DESIGN.to_owned(), &Actor::named("me"))
            .await
            .unwrap();
        Self { store, folder }
    }

    async fn start_run(&self) -> Id {
        let new = json!({"design": "d", "repository": "https://example.com/r", "task": "Do it"});
        let new: NewRun = serde_json::from_value(new).unwrap();
        let task = Task::default();
        let origin = Origin::default();
        self.store
            .start_run(new, None, &task, &origin)
            .await
            .unwrap()
    }

    async fn pair(&self) -> AuthenticatedDevice {
        let store = &self.store;
        let applicant = TokenApplicant {
            client_id: "device".parse().unwrap(),
            device_token: None,
        };
        let new = NewEnrolment::single_use(Span(Duration::from_secs(600)));
        store.first_admin_token("secret").await.unwrap();
        let admin = store.caller("secret").await.unwrap();
        let secret = store
            .new_enrolment(&new, &admin, &Actor::named("me"))
            .await
            .unwrap();
        let address = [127, 0, 0, 1].into();
        let paired = store
            .redeem_enrolment(&secret, &applicant, address)
            .await
            .unwrap();
        let device = store.authenticate(&paired.access_token).await.unwrap();
        device.unwrap()
    }

    /// Has the device claim the oldest queued attempt, always with the same key.
    async fn claim(&self, device: &AuthenticatedDevice) -> Id {
        let queue = self.store.queue(None).await.unwrap();
        let key = key();
        let claim = self
            .store
            .claim(&queue[0], &device.id, &key, SpendingLimits::default());
        assert_eq!(claim.await.unwrap(), Claimed::Yes);
        queue[0].id.clone()
    }

    async fn set_state(&self, run: &Id, format: i64, state: &str) {
        let update = sql!(
            "UPDATE runs SET format = $1, state = $2 WHERE id = $3",
            format,
            state,
            run.as_str()
        );
        update.execute(&self.store.pool).await.unwrap();
    }

    async fn state(&self, run: &Id) -> String {
        let select = sql_column!(String, "SELECT state FROM runs WHERE id = $1", run.as_str());
        select.fetch_one(&self.store.pool).await.unwrap()
    }

    async fn format(&self, run: &Id) -> i64 {
        let select = sql_column!(i64, "SELECT format FROM runs WHERE id = $1", run.as_str());
        select.fetch_one(&self.store.pool).await.unwrap()
    }

    /// Takes the tables back to before runs had a format, and opens them again.
    async fn reopen_without_formats(self) -> Self {
        for statement in [
            // A later migration has put the column in this index.
            "DROP INDEX runs_by_status",
            "ALTER TABLE runs DROP COLUMN format",
            "DELETE FROM _sqlx_migrations WHERE version = 4",
        ] {
            sql!(statement).execute(&self.store.pool).await.unwrap();
        }
        self.store.pool.close().await;
        Self {
            store: open(&self.folder).await,
            folder: self.folder,
        }
    }
}

async fn open(folder: &TempDir) -> Store {
    let config = Config::default();
    let location = Location::new(None, &config.database, folder.path()).unwrap();
    Store::open(&location, Arc::new(config)).await.unwrap()
}

fn key() -> Id {
    "key".parse().unwrap()
}

/// Returns the error of a call that must have failed because of the run's format.
#[track_caller]
fn format_error<T>(outcome: Result<T>, run: &Id) -> Error {
    let error = outcome.err().expect("the run must be refused");
    let cause = format!("stored the run `{run}` in format {}", RUN_FORMAT + 1);
    assert!(error.to_string().contains(&cause), "{error}");
    error
}

/// Returns the state of a run that waits for an answer, with the fields that version 0.1.0 had.
fn first_state(run: &Id) -> Value {
    json!({
        "id": run, "phase": "a", "budget": "5", "cost": "1.25",
        "carried": {
            "base": "main", "branch": "connect/x", "pull_request": null,
            "artefacts": {}, "item_artefacts": {}, "lists": {},
        },
        "at": {"phase": 0, "item": 0}, "stage": {"held": ["question", "`a` asks: which?"]},
        "paused": false, "attempts": 1, "visits": {"a/0": 1}, "failures": 1, "losses": 2,
        "answer": "earlier", "failure": "x-1", "resume": ["x-2"], "approved_stops": [],
        "reprompts": 3,
    })
}

/// Returns that state with the fields that were added before runs had a format.
fn last_unversioned_state(run: &Id) -> Value {
    let mut state = first_state(run);
    state["approved_stops"] = json!([{"id": "s", "irreversible": false, "phase": "a"}]);
    state["approved_once"] = json!(["p"]);
    state["abandoned"] = json!(["x-3"]);
    state["late_result"] = json!(null);
    state["held_unstarted"] = json!(["x-4"]);
    state["last_started"] = json!({"a/0": "x-3"});
    state["stopped_in"] = json!(["verdict", "why"]);
    state
}

#[tokio::test]
async fn a_run_that_was_stored_without_a_format_opens_whole_and_goes_on() {
    for stored_state in [first_state, last_unversioned_state] {
        let fixture = Fixture::new().await;
        let run = fixture.start_run().await;
        let stored = stored_state(&run);
        fixture.set_state(&run, 1, &stored.to_string()).await;
        let fixture = fixture.reopen_without_formats().await;
        let store = &fixture.store;

        assert_eq!(fixture.format(&run).await, 1);
        let read = store.overview(&run).await.unwrap().state;
        let read = serde_json::to_value(read).unwrap();
        for (field, value) in stored.as_object().unwrap() {
            assert_eq!(&read[field], value, "{field}");
        }

        store
            .control(&run, Control::Approve, &Actor::named("me"))
            .await
            .unwrap();
        assert_eq!(store.summary(&run).await.unwrap().status, Status::Running);
        assert_eq!(fixture.format(&run).await, RUN_FORMAT);
    }
}

#[tokio::test]
async fn a_run_that_version_0_1_0_held_for_want_of_a_device_restarts() {
    let fixture = Fixture::new().await;
    let store = &fixture.store;
    let run = fixture.start_run().await;
    let why = "no device is online to take work; then restart the run";
    let mut stored = first_state(&run);
    stored["stage"] = json!({"held": ["stranded", why]});
    fixture.set_state(&run, 1, &stored.to_string()).await;

    assert_eq!(store.summary(&run).await.unwrap().reason.unwrap(), why);
    let restart = Control::restart(None, None);
    store
        .control(&run, restart, &Actor::named("me"))
        .await
        .unwrap();
    assert_eq!(store.summary(&run).await.unwrap().status, Status::Running);
}

#[tokio::test]
async fn an_upgrade_keeps_the_webhook_calls_that_are_owed_and_drops_the_comments() {
    let fixture = Fixture::new().await;
    let run = fixture.start_run().await;
    let time = now();
    let as_before = format!(
        "DELETE FROM _sqlx_migrations WHERE description = 'notices';
         DROP TABLE device_waits;
         ALTER TABLE devices DROP COLUMN lost_after;
         ALTER TABLE runs DROP COLUMN announced_budget;
         ALTER TABLE spending DROP COLUMN announced_budget;
         DROP TABLE notices;
         CREATE TABLE notices (id, channel, run, reason, taken_by, tries, due_at, created_at);
         INSERT INTO notices VALUES ('call', 'webhook', '{run}', 'why', NULL, 2, 0, {time}),
                                    ('comment', 'comment', '{run}', 'why', NULL, 0, 0, {time})"
    );
    let pool = &fixture.store.pool;
    let go_back = sqlx::raw_sql(sqlx::AssertSqlSafe(as_before));
    go_back.execute(pool).await.unwrap();
    pool.close().await;

    let owed = open(&fixture.folder).await.due_notices().await.unwrap();
    let [notice] = &owed[..] else {
        panic!("{} notices are owed", owed.len());
    };
    assert_eq!(notice.id.as_str(), "call");
    assert_eq!(notice.event, NotifyEvent::NeedsInput);
    assert_eq!(notice.reason, "why");
    assert!(matches!(&notice.subject, Subject::Run(id) if *id == run));
}

#[tokio::test]
async fn a_run_in_a_newer_format_is_neither_read_nor_changed() {
    let fixture = Fixture::new().await;
    let store = &fixture.store;
    let run = fixture.start_run().await;
    let device = fixture.pair().await;
    let attempt = fixture.claim(&device).await;
    let readable_state = fixture.state(&run).await;

    for state in [readable_state.as_str(), STRANGE_STATE] {
        fixture.set_state(&run, RUN_FORMAT + 1, state).await;
        let origin = Origin::default();
        let for_people = [
            format_error(store.run(&run).await, &run),
            format_error(store.overview(&run).await, &run),
            format_error(store.history(&run, &Paging::default()).await, &run),
            format_error(
                store
                    .control(&run, Control::Stop, &Actor::named("me"))
                    .await,
                &run,
            ),
            format_error(store.follow_up(&run, "More", &origin).await, &run),
        ];
        for error in for_people {
            assert!(matches!(error, Error::Conflict(_)), "{error}");
        }
        let for_devices = [
            format_error(store.inputs(&attempt).await, &run),
            format_error(store.decline(&attempt, &run, &device.id, "no").await, &run),
        ];
        for error in for_devices {
            assert!(matches!(error, Error::Record(_)), "{error}");
        }
        assert_eq!(fixture.state(&run).await, state);
        assert_eq!(fixture.format(&run).await, RUN_FORMAT + 1);
    }

    fixture.set_state(&run, RUN_FORMAT, &readable_state).await;
    store
        .control(&run, Control::Stop, &Actor::named("me"))
        .await
        .unwrap();
}

#[tokio::test]
async fn runs_in_a_newer_format_hold_up_no_other() {
    let fixture = Fixture::new().await;
    let store = &fixture.store;
    let device = fixture.pair().await;
    let running = fixture.start_run().await;
    fixture.claim(&device).await;
    let queued = fixture.start_run().await;
    for run in [&running, &queued] {
        fixture.set_state(run, RUN_FORMAT + 1, STRANGE_STATE).await;
    }
    let ours = fixture.start_run().await;

    let everything = RunFilter::default();
    let listed = store
        .runs(&Reach::Everything, &everything, &Paging::default())
        .await
        .unwrap();
    let listed: Vec<&Id> = listed.items.iter().map(|run| &run.id).collect();
    assert_eq!(listed, [&ours]);
    assert_eq!(
        store.run_counts(&Reach::Everything).await.unwrap(),
        [(Status::Running, 1)]
    );

    assert_eq!(store.claimed(&device.id, &key()).await.unwrap(), None);
    let attempt = fixture.claim(&device).await;
    assert_eq!(store.held(&attempt, &device).await.unwrap().run, ours);

    assert_eq!(store.expire_leases(i64::MAX).await.unwrap(), 1);
    assert_eq!(fixture.state(&running).await, STRANGE_STATE);
}

#[tokio::test]
async fn a_run_in_a_newer_format_keeps_its_files() {
    let fixture = Fixture::new().await;
    let store = &fixture.store;
    let run = fixture.start_run().await;
    store
        .control(&run, Control::Stop, &Actor::named("me"))
        .await
        .unwrap();
    let state = fixture.state(&run).await;
    let later = now() + 60_000;

    fixture.set_state(&run, RUN_FORMAT + 1, &state).await;
    assert_eq!(store.begin_expiry(later).await.unwrap().len(), 0);
    fixture.set_state(&run, RUN_FORMAT, &state).await;
    assert_eq!(store.begin_expiry(later).await.unwrap().len(), 1);
}

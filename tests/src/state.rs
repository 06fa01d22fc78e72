//! Knows where the daemon and the orchestrator store things. No other part of the tests does.
//!
//! Tests observe through the command line, `--out`, the API, the remote and the engine. They come here
//! only if what is stored is itself their subject: nothing is left behind, a released format opens, damage
//! or a crash is survived, or a documented path holds what the manual says.
//!
//! The harness has one more use. It holds a script until the test lets it go, and for that it reads
//! the running attempt's log and writes to its inbox. That works while the daemon is stopped and while
//! the orchestrator is away, which no public interface does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The daemon's `state_dir`.
#[derive(Debug, Clone)]
pub struct StateFolder {
    root: PathBuf,
}

/// What a machine keeps of its pairing.
#[derive(Serialize, Deserialize)]
pub struct Pairing {
    /// The orchestrator's address.
    pub url: String,
    /// The device's id.
    pub device: String,
    /// The device's token.
    pub token: String,
}

/// The folder of one attempt that is running, or whose result is not delivered yet.
pub struct Journal {
    folder: PathBuf,
}

/// The kinds of entry in the daemon's cache.
#[derive(Debug, Clone, Copy)]
pub enum Cached {
    /// The daemon's copy of a repository.
    Mirror,
    /// The git objects that a sandbox may see.
    History,
    /// A commit's files, as a layer of a workspace.
    Snapshot,
    /// An entry of any kind.
    Anything,
}

/// The orchestrator's `--data-dir`.
pub struct DataFolder {
    root: PathBuf,
}

impl StateFolder {
    /// Describes the state folder at `root`, which need not exist.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Returns the folder itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the label, as `KEY=VALUE`, of the containers and volumes that belong to this folder.
    pub fn engine_label(&self) -> String {
        format!("connectd.state={}", self.root.display())
    }

    /// Returns the files that hold `text`, one on each line.
    pub fn files_with(&self, text: &str) -> String {
        files_with(&self.root, text)
    }

    /// Returns the folder in which `connectd doctor` works while it runs.
    pub fn doctor_folder(&self) -> PathBuf {
        self.root.join("doctor")
    }
}

// Pairing and claims.
impl StateFolder {
    /// Returns the file that holds the pairing.
    pub fn pairing_file(&self) -> PathBuf {
        self.root.join("device.json")
    }

    /// Reads the pairing.
    pub fn pairing(&self) -> Pairing {
        serde_json::from_value(read_json(&self.pairing_file())).unwrap()
    }

    /// Writes a pairing with the server at `url`, which knows nothing of it.
    pub fn pretend_pairing(&self, url: &str) {
        let pairing = Pairing {
            url: url.to_owned(),
            device: "d".to_owned(),
            token: "t".repeat(40),
        };
        write(&self.pairing_file(), json!(pairing).to_string());
    }

    /// Changes the orchestrator's address in the pairing, and nothing else.
    pub fn redirect_pairing(&self, url: &str) {
        let mut pairing = read_json(&self.pairing_file());
        pairing["url"] = url.into();
        write(&self.pairing_file(), pairing.to_string());
    }

    /// Returns the file that holds the key of the claim under way.
    pub fn claim_key_file(&self) -> PathBuf {
        self.root.join("claim.key")
    }
}

// Attempts that are under way.
impl StateFolder {
    /// Returns the folder of all journals. No journal can be made while another process locks it.
    pub fn journals_folder(&self) -> PathBuf {
        self.root.join("attempts")
    }

    /// Returns the journal of an attempt, which need not exist.
    pub fn journal(&self, attempt: &str) -> Journal {
        Journal {
            folder: self.journals_folder().join(attempt),
        }
    }

    /// Lists the journals.
    pub fn journals(&self) -> Vec<Journal> {
        let folders = entries(&self.journals_folder()).into_iter();
        folders.map(|folder| Journal { folder }).collect()
    }

    /// Returns the folder in which files wait for their removal.
    pub fn trash_folder(&self) -> PathBuf {
        self.root.join("trash")
    }

    /// Lists what waits for its removal.
    pub fn trash(&self) -> Vec<PathBuf> {
        entries(&self.trash_folder())
    }

    /// Lists the journals and the trash, of which a daemon at rest has none.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        [entries(&self.journals_folder()), self.trash()].concat()
    }
}

// Records of attempts that have ended.
impl StateFolder {
    /// Returns the file of the machine's private signing key.
    pub fn signing_key_file(&self) -> PathBuf {
        self.root().join("signing.key")
    }

    /// Returns the file of an attempt's receipt.
    pub fn receipt_file(&self, attempt: &str) -> PathBuf {
        self.root.join(format!("receipts/{attempt}.json"))
    }

    /// Lists the files of all receipts.
    pub fn receipt_files(&self) -> Vec<PathBuf> {
        entries(&self.root.join("receipts"))
    }

    /// Reads an attempt's receipt, as the JSON that is stored.
    pub fn receipt_json(&self, attempt: &str) -> Value {
        read_json(&self.receipt_file(attempt))
    }

    /// Reads an attempt's receipt.
    pub fn receipt(&self, attempt: &str) -> connect_protocol::Receipt {
        serde_json::from_value(self.receipt_json(attempt)).unwrap()
    }

    /// Returns the file of an attempt's conversation with its model.
    pub fn transcript_file(&self, attempt: &str) -> PathBuf {
        self.root.join(format!("transcripts/{attempt}.jsonl"))
    }

    /// Returns the folder of a result that nobody took. It is laid out as `--out` is.
    pub fn kept_result(&self, attempt: &str) -> PathBuf {
        self.root.join("results").join(attempt)
    }

    /// Lists the results that nobody took.
    pub fn kept_results(&self) -> Vec<PathBuf> {
        entries(&self.root.join("results"))
    }

    /// Lists the tasks of `connectd do` that wait for a person.
    pub fn waiting_tasks(&self) -> Vec<PathBuf> {
        entries(&self.root.join("tasks"))
    }

    /// Returns the file that holds the spending of a day, which is given as `YYYY-MM-DD`.
    pub fn ledger_file(&self, day: &str) -> PathBuf {
        self.root.join("ledger").join(day)
    }

    /// Lists the files of all days.
    pub fn ledger_files(&self) -> Vec<PathBuf> {
        let mut files = entries(&self.root.join("ledger"));
        files.retain(|path| path.is_file());
        files
    }

    /// Returns the dollars that the ledger has for all days together.
    pub fn charged(&self) -> Decimal {
        let mut total = Decimal::ZERO;
        for file in self.ledger_files() {
            let amount = fs::read_to_string(file).unwrap();
            total += amount.trim().parse::<Decimal>().unwrap();
        }
        total
    }
}

// The cache.
impl StateFolder {
    /// Lists the cache's entries of one kind, whether finished or not.
    pub fn cache_entries(&self, kind: Cached) -> Vec<PathBuf> {
        let prefix = match kind {
            Cached::Mirror => "mirror",
            Cached::History => "history",
            Cached::Snapshot => "snapshot",
            Cached::Anything => "",
        };
        assert!(self.cache_folder().is_dir(), "there is no cache");
        let mut found = entries(&self.cache_folder());
        found.retain(|entry| file_name(entry).starts_with(prefix));
        found
    }

    /// Lists the cache's finished entries of one kind.
    pub fn ready_cache_entries(&self, kind: Cached) -> Vec<PathBuf> {
        let mut found = self.cache_entries(kind);
        found.retain(|entry| entry.join("ready").exists());
        found
    }

    /// Lists the names at the top of a [`Cached::Snapshot`], in order.
    pub fn snapshot_names(entry: &Path) -> Vec<String> {
        let files = entries(&entry.join("data/tree"));
        files.iter().map(|file| file_name(file)).collect()
    }

    /// Whether any file of the cache holds `text`.
    pub fn cache_has_text(&self, text: &str) -> bool {
        !files_with(&self.cache_folder(), text).is_empty()
    }

    /// Lists the names that have been set aside for images of `setup.as_root`. The engine need not have them.
    pub fn root_image_names(&self) -> Vec<String> {
        let records = entries(&self.root.join("as-root"));
        let name = |record: &PathBuf| format!("localhost/connectd/as-root:{}", file_name(record));
        records.iter().map(name).collect()
    }

    /// Deletes the cache.
    pub fn remove_cache(&self) {
        fs::remove_dir_all(self.cache_folder()).unwrap();
    }

    /// Replaces every pack of every mirror with `junk`.
    pub fn damage_mirrors(&self, junk: &str) {
        let mut packs = Vec::new();
        for mirror in self.cache_entries(Cached::Mirror) {
            packs.extend(entries(&mirror.join("data/objects/pack")));
        }
        packs.retain(|file| file_name(file).ends_with(".pack"));
        assert!(!packs.is_empty(), "no mirror has a pack");
        for pack in packs {
            // git makes its packs read-only.
            fs::remove_file(&pack).unwrap();
            fs::write(pack, junk).unwrap();
        }
    }

    /// Adds the entry that version 0.1.0 had for a mirror of `url`, and returns it.
    ///
    /// `clone` must make the repository at the path that it is given.
    pub fn add_mirror_of_0_1_0(&self, url: &str, clone: impl FnOnce(&Path)) -> PathBuf {
        let key = json!([url, "[core]\n\trepositoryformatversion = 0\n"]);
        let hash = hex::encode(&Sha256::digest(key.to_string())[..12]);
        let entry = self.cache_folder().join(format!("mirror-{hash}"));
        write(&entry.join("ready"), "4096 ");
        clone(&entry.join("data"));
        entry
    }

    fn cache_folder(&self) -> PathBuf {
        self.root.join("cache")
    }
}

impl Journal {
    /// Returns the attempt's id.
    pub fn attempt(&self) -> String {
        file_name(&self.folder)
    }

    /// Returns the file of the attempt's log.
    pub fn log_file(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// Whether the attempt has logged `text` by now.
    pub fn has_logged(&self, text: &str) -> bool {
        fs::read_to_string(self.log_file()).is_ok_and(|log| log.contains(text))
    }

    /// Returns the file that the attempt sees as `/inbox/NAME`.
    pub fn inbox_file(&self, name: &str) -> PathBuf {
        self.folder.join("inbox").join(name)
    }

    /// Returns the file of an artefact that has been collected.
    pub fn artefact_file(&self, name: &str) -> PathBuf {
        self.folder.join("artefacts").join(name)
    }

    /// Whether the claim that yielded the attempt is on record.
    pub fn has_claim(&self) -> bool {
        self.folder.join("claim.json").exists()
    }

    /// Whether `step`, such as `Publish`, is the last that the attempt has begun.
    pub fn is_at(&self, step: &str) -> bool {
        let steps = fs::read_to_string(self.folder.join("steps"));
        steps.is_ok_and(|steps| steps.lines().last() == Some(step))
    }

    /// Writes what a kill leaves of a delivered journal just after the first step of its removal.
    pub fn write_half_removed(&self, receipt: &Value) {
        write(&self.folder.join("receipt.json"), receipt.to_string());
        write(&self.folder.join("settled.json"), "{}");
    }
}

impl DataFolder {
    /// Describes the data folder at `root`.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// Returns the file with the first admin's token.
    pub fn admin_token_file(&self) -> PathBuf {
        self.root.join("admin-token")
    }

    /// Returns the file of the SQLite database.
    pub fn database_file(&self) -> PathBuf {
        self.root.join("orchestrator.db")
    }

    /// Returns the file of SQLite's write-ahead log.
    pub fn write_ahead_log_file(&self) -> PathBuf {
        self.root.join("orchestrator.db-wal")
    }

    /// Returns the folder of logs and artefacts, which is used when there is no bucket.
    pub fn objects_folder(&self) -> PathBuf {
        self.root.join("attempts")
    }

    /// Lists the files that hold a run's logs, artefacts and unfinished uploads.
    pub fn objects_of(&self, run: &str) -> Vec<PathBuf> {
        let mut files = entries(&self.objects_folder().join(&run[..2]));
        files.retain(|file| file_name(file).starts_with(run));
        files
    }

    /// Lists the files that hold the pieces of a run's unfinished uploads.
    pub fn pieces_of(&self, run: &str) -> Vec<PathBuf> {
        let mut files = self.objects_of(run);
        files.retain(|file| file_name(file).contains(".piece."));
        files
    }

    /// Whether any file holds `text`.
    pub fn has_text(&self, text: &str) -> bool {
        !files_with(&self.root, text).is_empty()
    }
}

/// Lists a folder in order. One that is missing is empty.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(listing) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<_> = listing.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

fn files_with(folder: &Path, text: &str) -> String {
    let mut grep = Command::new("grep");
    grep.args(["-rlF", "-e", text]).arg(folder);
    String::from_utf8_lossy(&grep.output().unwrap().stdout).into_owned()
}

/// Parses a JSON file, and names it if it cannot be read.
pub fn read_json(file: &Path) -> Value {
    let bytes = fs::read(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    serde_json::from_slice(&bytes).unwrap()
}

fn write(file: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

//! Finds the bundles of some commits, in folders and at an orchestrator. None of them is trusted yet.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use connect_client::Client;
use connect_protocol::bundle::Bundle;
use futures_util::{StreamExt, stream};
use walkdir::WalkDir;

use crate::attestation::claimed_commit;

/// The most bytes of a file that are read.
const LARGEST_FILE: u64 = 4 << 20;
/// How many commits an orchestrator is asked about at a time.
const REQUESTS_AT_ONCE: usize = 8;

/// The bundles that claim to be about each of some commits.
pub(crate) struct Bundles {
    by_commit: HashMap<String, Vec<Bundle>>,
    /// The files that look like bundles, and cannot be read as such.
    pub(crate) damaged: Vec<PathBuf>,
}

impl Bundles {
    /// Starts to look for the bundles of these commits.
    pub(crate) fn for_commits<'a>(commits: impl Iterator<Item = &'a str>) -> Self {
        Self {
            by_commit: commits.map(|id| (id.to_owned(), Vec::new())).collect(),
            damaged: Vec::new(),
        }
    }

    /// Takes those among the `.json` files in a folder and below it.
    pub(crate) fn add_folder(&mut self, folder: &Path) -> anyhow::Result<()> {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            // Its text has its cause already.
            let path = entry.map_err(|error| anyhow!("{error}"))?.into_path();
            let is_json = path
                .extension()
                .unwrap_or_default()
                .eq_ignore_ascii_case("json");
            if is_json && path.is_file() {
                self.add_file(path)?;
            }
        }
        Ok(())
    }

    /// Takes those that an orchestrator has, and returns how many that is.
    pub(crate) async fn add_from(&mut self, client: &Client) -> anyhow::Result<usize> {
        let mut count = 0;
        let commits: Vec<String> = self.by_commit.keys().cloned().collect();
        let mut answers = stream::iter(&commits)
            .map(|commit| client.attestations(commit))
            .buffer_unordered(REQUESTS_AT_ONCE);
        while let Some(answer) = answers.next().await {
            let bundles = answer.with_context(|| format!("cannot ask {}", client.base()))?;
            count += bundles.len();
            for bundle in bundles {
                self.add(bundle);
            }
        }
        Ok(count)
    }

    /// Returns the bundles that claim to be about a commit.
    pub(super) fn of(&self, commit: &str) -> &[Bundle] {
        self.by_commit.get(commit).map_or(&[], Vec::as_slice)
    }

    /// Takes a file if it is a bundle. A folder of results has receipts and artefacts too.
    fn add_file(&mut self, path: PathBuf) -> anyhow::Result<()> {
        let mut bytes = Vec::new();
        let file = fs_err::File::open(&path)?;
        file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
            Ok(bundle) => self.add(bundle),
            Err(_) if text.contains("vnd.dev.sigstore.bundle") => self.damaged.push(path),
            Err(_) => {}
        }
        Ok(())
    }

    fn add(&mut self, bundle: Bundle) {
        let commit = claimed_commit(&bundle).unwrap_or_default();
        if let Some(bundles) = self.by_commit.get_mut(&commit) {
            bundles.push(bundle);
        }
    }
}

//! The key of the claim in flight. It outlasts the process, so that an attempt which was handed out
//! just as a daemon stopped goes to the next one, and does not wait for its lease to run out.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use connect_policy::Id;

use crate::store::blocking;

pub struct ClaimKey {
    pub id: Id,
    file: PathBuf,
}

impl ClaimKey {
    pub async fn load(state_dir: &Path) -> Self {
        let file = state_dir.join("claim.key");
        match fs::read_to_string(&file).ok().and_then(|text| text.parse().ok()) {
            Some(id) => Self { id, file },
            None => Self::fresh(file).await,
        }
    }

    /// Call it before the attempt begins: a key that came back would bring that attempt again.
    pub async fn spend(&mut self) {
        *self = Self::fresh(self.file.clone()).await;
    }

    async fn fresh(file: PathBuf) -> Self {
        blocking(move || {
            let id = format!("{:032x}", rand::random::<u128>());
            let saved =
                File::create(&file).and_then(|mut new| new.write_all(id.as_bytes()).and(new.sync_all()));
            if saved.is_err() {
                drop(fs::remove_file(&file));
            }
            Self { id: id.parse().expect("hex digits"), file }
        })
        .await
    }
}

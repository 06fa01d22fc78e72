//! Logs and artefacts. No other module knows where or how they are kept.
//!
//! ```text
//! attempts/<id>/   log, upload/manifest.json, upload/files/…
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use connect_client::archive::{self, Source, Unpacked};
use connect_policy::Id;
use futures_util::Stream;
use tokio::task::spawn_blocking;

pub struct Blobs {
    root: PathBuf,
}

impl Blobs {
    pub fn open(data_dir: &Path) -> io::Result<Self> {
        let root = data_dir.join("attempts");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
        Ok(Self { root })
    }

    /// Adds the part of `bytes` that the log lacks, and returns its length. What is there never changes.
    pub async fn append_log(&self, attempt: &Id, offset: u64, bytes: Bytes) -> io::Result<u64> {
        let folder = self.folder(attempt);
        let append = move || {
            fs::create_dir_all(&folder)?;
            let file = File::options().create(true).truncate(false).write(true).open(folder.join("log"))?;
            file.lock()?;
            let length = file.metadata()?.len();
            let known = length.checked_sub(offset).and_then(|known| usize::try_from(known).ok());
            let new = known.and_then(|known| bytes.get(known..)).unwrap_or_default();
            file.write_all_at(new, length)?;
            Ok(length + new.len() as u64)
        };
        spawn_blocking(append).await?
    }

    pub async fn log_length(&self, attempt: &Id) -> io::Result<u64> {
        or_empty(tokio::fs::metadata(self.folder(attempt).join("log")).await.map(|log| log.len()))
    }

    pub async fn read_log(&self, attempt: &Id, offset: u64, limit: usize) -> io::Result<Vec<u8>> {
        or_empty(read(self.folder(attempt).join("log"), offset, limit).await)
    }

    /// Keeps a tar stream's files, all or none. The first complete upload stands.
    pub async fn store_artefacts<E: std::error::Error>(
        &self,
        attempt: &Id,
        body: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
        max_bytes: u64,
    ) -> io::Result<()> {
        let folder = self.folder(attempt);
        tokio::fs::create_dir_all(&folder).await?;
        let draft = tempfile::tempdir_in(&folder)?;
        tokio::fs::create_dir(draft.path().join("files")).await?;
        let manifest = archive::unpack(body, &draft.path().join("files"), max_bytes).await?;
        let publish = move || {
            fs::write(draft.path().join("manifest.json"), serde_json::to_vec(&manifest)?)?;
            match fs::rename(draft.path(), folder.join("upload")) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
                renamed => renamed,
            }
        };
        spawn_blocking(publish).await?
    }

    /// The artefacts that arrived, as measured here.
    pub async fn manifest(&self, attempt: &Id) -> io::Result<Vec<Unpacked>> {
        let json = tokio::fs::read(self.folder(attempt).join("upload/manifest.json")).await;
        or_empty(json.and_then(|json| Ok(serde_json::from_slice(&json)?)))
    }

    /// The first `limit` bytes of an artefact, if the attempt left one of that name.
    pub async fn read_artefact(&self, attempt: &Id, path: &str, limit: usize) -> io::Result<Option<Vec<u8>>> {
        if !self.manifest(attempt).await?.iter().any(|file| file.path == path) {
            return Ok(None);
        }
        read(self.file(attempt, path), 0, limit).await.map(Some)
    }

    /// The attempt's artefacts for [`archive::pack`], each named `prefix` and its path.
    pub async fn sources(&self, attempt: &Id, prefix: &str) -> io::Result<Vec<(String, Source)>> {
        let source =
            |file: Unpacked| (format!("{prefix}{}", file.path), Source::File(self.file(attempt, &file.path)));
        Ok(self.manifest(attempt).await?.into_iter().map(source).collect())
    }

    fn file(&self, attempt: &Id, path: &str) -> PathBuf {
        self.folder(attempt).join("upload/files").join(path)
    }

    fn folder(&self, attempt: &Id) -> PathBuf {
        self.root.join(attempt.as_str())
    }
}

async fn read(path: PathBuf, offset: u64, limit: usize) -> io::Result<Vec<u8>> {
    let read = move || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(offset.min(file.metadata()?.len())))?;
        file.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    spawn_blocking(read).await?
}

fn or_empty<T: Default>(read: io::Result<T>) -> io::Result<T> {
    read.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}

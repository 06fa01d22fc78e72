//! Finding a commit's submodules and fetching them on the host. The policy must list each one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use connect_policy::{ArtefactPath, RepoUrl};
use connect_protocol::ReasonCode;

use super::git::{Oid, records};
use super::remote::Remote;
use super::source::Source;
use super::trees::GITLINK;
use super::{Error, Host};

/// At all depths together. Each is a mount.
const MOST: usize = 200;

pub struct Submodule {
    /// From the workspace's root.
    pub path: PathBuf,
    pub source: Source,
    pub commit: Oid,
}

/// Parents come before their own submodules.
pub async fn fetch_all(host: Host<'_>, root: &Source, commit: &Oid) -> Result<Vec<Submodule>, Error> {
    let (mut all, mut next) = (fetch(host, root, commit, Path::new("")).await?, 0);
    while let Some(Submodule { path, source, commit }) = all.get(next) {
        let nested = fetch(host, source, commit, path).await?;
        all.extend(nested);
        next += 1;
        if all.len() > MOST {
            return Err(too_many());
        }
    }
    Ok(all)
}

fn too_many() -> Error {
    Error::new(
        ReasonCode::Git,
        format!("the repository has more than {MOST} submodules; set `update = none` on some"),
    )
}

async fn fetch(host: Host<'_>, parent: &Source, commit: &Oid, below: &Path) -> Result<Vec<Submodule>, Error> {
    let Some(file) = parent.look_up(commit, [".gitmodules"]).await?.remove(0) else { return Ok(Vec::new()) };
    let listed =
        parent.git.run(&["config", "-z", "--no-includes", "--list", "--blob", file.oid.as_str()]).await?;
    let mut tables = BTreeMap::<_, BTreeMap<_, _>>::new();
    for record in records(&listed).filter_map(|record| str::from_utf8(record).ok()) {
        if let Some(((name, key), value)) =
            record.split_once('\n').and_then(|(key, value)| Some((key.rsplit_once('.')?, value)))
        {
            tables.entry(name).or_default().insert(key, value);
        }
    }
    let wanted = tables.values().filter(|table| table.get("update") != Some(&"none"));
    let wanted: BTreeMap<ArtefactPath, &str> = wanted
        .filter_map(|table| {
            Some((table.get("path")?.trim_end_matches('/').parse().ok()?, *table.get("url")?))
        })
        .collect();
    if wanted.len() > MOST {
        return Err(too_many());
    }

    let mut submodules = Vec::new();
    for ((path, url), link) in
        wanted.iter().zip(parent.look_up(commit, wanted.keys().map(ArtefactPath::as_str)).await?)
    {
        let Some(link) = link.filter(|link| link.mode == GITLINK) else { continue };
        let path = below.join(path.as_str());
        let refused = |why: &dyn std::fmt::Display| {
            Error::new(ReasonCode::Policy, format!("submodule {}: {why}", path.display()))
        };
        let repository = resolve(&parent.remote.repository, url).map_err(|why| refused(&why))?;
        host.policy.admit_repository(&repository).map_err(|refusal| refused(&refusal))?;

        let mut remote = Remote::new(&repository, host)?;
        remote.settle_address(host.scratch).await?;
        let source = Source::open(host, remote, &link.oid).await?;
        source.update(link.oid.as_str(), &link.oid).await?;
        submodules.push(Submodule { path, source, commit: link.oid });
    }
    Ok(submodules)
}

/// A relative URL starts from the parent's, taken as a folder.
fn resolve(parent: &RepoUrl, url: &str) -> Result<RepoUrl, String> {
    let absolute = match url {
        _ if url.starts_with("./") || url.starts_with("../") => {
            let joined = url::Url::parse(&format!("{parent}/")).and_then(|folder| folder.join(url));
            joined.map_err(|error| error.to_string())?.to_string()
        }
        _ if url.starts_with('/') => format!("file://{url}"),
        _ => url.to_owned(),
    };
    absolute.parse().map_err(|error: connect_policy::Invalid| error.0)
}

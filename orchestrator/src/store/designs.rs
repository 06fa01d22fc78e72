//! Designs. A version never changes once it is saved.

use connect_policy::{Design, Name};
use connect_protocol::runs::{DesignVersion, Page, Paging};
use sqlx::AnyConnection;

use super::{Columns, Store, Window, json, now};
use crate::error::{Error, Result};

impl Store {
    /// Saving the newest version's text again makes no new version.
    pub async fn save_design(&self, source: &str, by: &str) -> Result<DesignVersion> {
        let design =
            Design::parse(source).map_err(|mistakes| Error::Invalid(mistakes.brief("design", source)))?;
        let name = design.name.as_str();
        // Goes round again only when another caller has taken the number.
        loop {
            let newest = sql!(
                "SELECT version, source FROM designs WHERE name = $1 ORDER BY version DESC LIMIT 1",
                name
            );
            let version = match newest.fetch_optional(&self.pool).await? {
                Some(row) if row.word::<String>("source")? == source => {
                    return Ok(DesignVersion { name: design.name, version: row.number("version")? });
                }
                Some(row) => row.number::<u32>("version")? + 1,
                None => 1,
            };
            let insert = sql!(
                "INSERT INTO designs (name, version, source, definition, saved_by, saved_at)
                 VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
                name,
                i64::from(version),
                source,
                json(&design)?,
                by,
                now()
            );
            if insert.execute(&self.pool).await?.rows_affected() == 1 {
                return Ok(DesignVersion { name: design.name, version });
            }
        }
    }

    pub async fn designs(&self, paging: &Paging) -> Result<Page<DesignVersion>> {
        let window = Window::new(paging)?;
        let (version, name) = window.after_or(0);
        let rows = sql!(
            "SELECT name, version FROM designs WHERE (name, version) > ($1, $2) ORDER BY name, version LIMIT $3",
            name,
            version,
            window.rows()
        );
        window.page(&rows.fetch_all(&self.pool).await?, ("version", "name"), |row| {
            Ok(DesignVersion { name: row.word("name")?, version: row.number("version")? })
        })
    }

    pub async fn design_source(&self, name: &Name, version: u32) -> Result<String> {
        let row = sql!(
            "SELECT source FROM designs WHERE name = $1 AND version = $2",
            name.as_str(),
            i64::from(version)
        );
        row.fetch_optional(&self.pool).await?.ok_or_else(|| unsaved(name, Some(version)))?.word("source")
    }
}

/// The newest version, unless one is named.
pub(super) async fn find(db: &mut AnyConnection, name: &Name, version: Option<u32>) -> Result<(Design, u32)> {
    let row = sql!(
        "SELECT version, definition FROM designs WHERE name = $1 AND version BETWEEN $2 AND $3
         ORDER BY version DESC LIMIT 1",
        name.as_str(),
        version.map_or(0, i64::from),
        version.map_or(i64::MAX, i64::from)
    );
    let row = row.fetch_optional(db).await?.ok_or_else(|| unsaved(name, version))?;
    Ok((row.json("definition")?, row.number("version")?))
}

fn unsaved(name: &Name, version: Option<u32>) -> Error {
    let version = version.map(|version| format!(" in version {version}")).unwrap_or_default();
    Error::NotFound(format!("there is no design `{name}`{version}; save it with `design save`"))
}

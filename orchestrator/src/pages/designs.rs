//! Designs and their versions.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use connect_policy::{Design, Name};

use super::session::{Fields, Visitor};
use super::show::{Html, Show};
use super::{Shared, graph};
use crate::error::Result;
use crate::store::overview::SavedDesign;

#[derive(Template)]
#[template(path = "designs.html")]
struct Designs {
    designs: Vec<SavedDesign>,
}

#[derive(Template)]
#[template(path = "design.html")]
struct DesignPage<'a> {
    visitor: &'a Visitor,
    design: &'a Design,
    version: u32,
    versions: Vec<SavedDesign>,
    graph: Html,
    source: String,
}

pub async fn list(State(app): Shared, Extension(visitor): Extension<Visitor>) -> Result<Response> {
    Ok(visitor.page("Designs", &Designs { designs: app.store.newest_designs().await? }))
}

pub async fn show(
    State(app): Shared,
    Extension(visitor): Extension<Visitor>,
    Path(name): Path<Name>,
    Query(query): Query<Fields>,
) -> Result<Response> {
    let (design, version) = app.store.design(&name, query.optional("version", str::parse)?).await?;
    let page = DesignPage {
        visitor: &visitor,
        design: &design,
        version,
        versions: app.store.design_versions(&name).await?,
        graph: graph::of_design(&design),
        source: app.store.design_source(&name, version).await?,
    };
    Ok(visitor.page(&format!("{name} version {version}"), &page))
}

//! Starts a run from a form.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use axum::response::Response;
use connect_policy::{Id, Name};
use connect_protocol::runs::{NewRun, Paging, RunFilter};

use super::form::{self, Fields};
use super::show::Show;
use super::visitor::Visitor;
use super::{layout, links};
use crate::app::{App, AppState};
use crate::error::Result;
use crate::store::overview::SavedDesign;
use crate::store::{Origin, Task};
use crate::text::dollars;

#[derive(Template)]
#[template(path = "start.html")]
struct StartPage<'a> {
    visitor: &'a Visitor,
    fields: &'a Fields,
    designs: Vec<SavedDesign>,
    environments: Vec<&'a Name>,
    /// The repositories of recent runs, as suggestions.
    repositories: BTreeSet<String>,
    mistake: Option<&'a str>,
}

/// Shows the form, with the query's `design` selected.
pub(super) async fn show(
    State(app): AppState,
    Extension(visitor): Extension<Visitor>,
    Query(query): Query<Fields>,
) -> Result<Response> {
    visitor.require_admin()?;
    render(&app, &visitor, &query.only("design"), None).await
}

/// Starts the run and leads to its page, or shows the form again with the mistake.
pub(super) async fn submit(
    State(app): AppState,
    Extension(visitor): Extension<Visitor>,
    Extension(fields): Extension<Fields>,
) -> Result<Response> {
    match start_run(&app, &fields, &visitor.person.name).await {
        Ok(run) => Ok(links::redirect(&app, &format!("/runs/{run}"))),
        Err(error) => {
            let mistake = form::mistake(error)?;
            render(&app, &visitor, &fields, Some(&mistake)).await
        }
    }
}

async fn start_run(app: &App, fields: &Fields, by: &str) -> Result<Id> {
    let new = NewRun {
        design: fields.required("design", str::parse)?,
        version: None,
        repository: fields.required("repository", str::parse)?,
        base: fields.optional("base", str::parse)?,
        task: fields.text("task").to_owned(),
        environment: fields.optional("environment", str::parse)?,
        budget_usd: fields.optional("budget", dollars)?,
    };
    let origin = Origin::named(by);
    app.store.start_run(&new, &Task::default(), &origin).await
}

async fn render(
    app: &App,
    visitor: &Visitor,
    fields: &Fields,
    mistake: Option<&str>,
) -> Result<Response> {
    let repositories = recent_repositories(app).await?;
    let page = StartPage {
        visitor,
        fields,
        designs: app.store.newest_designs().await?,
        environments: app.config.environments.keys().collect(),
        repositories,
        mistake,
    };
    Ok(layout::form_page(visitor, "Start a run", &page, mistake))
}

async fn recent_repositories(app: &App) -> Result<BTreeSet<String>> {
    let all_runs = RunFilter::default();
    let first_page = Paging::default();
    let recent = app.store.runs(&all_runs, &first_page).await?;
    let repositories = recent.items.iter().map(|run| run.repository.to_string());
    Ok(repositories.collect())
}

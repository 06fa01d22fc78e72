//! Opens drafts on GitHub, and turns pull requests into drafts and back, which only GraphQL can.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

use crate::forge::api::session::{Answer, Session};
use crate::forge::dialect::RepoApi;
use crate::forge::error::ForgeError;
use crate::forge::wire::PullRequest;

/// Opens a draft, or an ordinary pull request where the repository's plan has no drafts.
pub(super) async fn open(api: &RepoApi, fields: Value) -> Result<PullRequest, ForgeError> {
    let path = api.path("pulls");
    let mut draft = fields.clone();
    draft["draft"] = true.into();
    match api.session.post(&path, &draft).await {
        Err(error)
            if error.status() == Some(StatusCode::UNPROCESSABLE_ENTITY)
                && says_there_are_no_drafts(&error.to_string()) =>
        {
            api.session.post(&path, &fields).await
        }
        opened => opened,
    }
}

/// Makes a pull request a draft, or ready.
pub(super) async fn set(
    session: &Session,
    pull_request: &PullRequest,
    is_draft: bool,
) -> Result<(), ForgeError> {
    let mutation = if is_draft {
        "convertPullRequestToDraft"
    } else {
        "markPullRequestReadyForReview"
    };
    let query = format!(
        "mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
    );
    let request = json!({"query": query, "variables": {"id": pull_request.node_id}});
    let asking = session.call(Method::POST, graphql_url(session), Some(&request));
    let Answer::<Value> { headers, body } = asking.await?;

    let error = &body["errors"][0];
    if error.is_null() {
        return Ok(());
    }
    if matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT")) {
        return Err(session.rate_limited(&headers));
    }
    let why = error["message"].as_str().unwrap_or_default().to_owned();
    if says_there_are_no_drafts(&why) {
        return Ok(());
    }
    Err(ForgeError::Mutation { mutation, why })
}

fn says_there_are_no_drafts(refusal: &str) -> bool {
    refusal.contains("Draft pull requests are not supported")
}

/// GitHub Enterprise Server has GraphQL beside its `/api/v3`, and not below it.
fn graphql_url(session: &Session) -> Url {
    let mut url = session.url("graphql");
    if let Some(root) = url.path().strip_suffix("/v3/graphql") {
        let path = format!("{root}/graphql");
        url.set_path(&path);
    }
    url
}

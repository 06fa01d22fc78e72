//! Finds out whose a token is on Gitea, and who is in a team.

use reqwest::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::forge::api::session::Session;
use crate::forge::dialect::{RepoApi, Team};
use crate::forge::error::{ForgeError, if_found};
use crate::forge::wire::User;

/// Returns the login of the token's account.
///
/// Asking takes the scope `read:user`. Without it, a reaction on the issue `number` tells as much, and is
/// taken back at once. It notifies nobody.
pub(super) async fn own_login(api: &RepoApi, number: u64) -> Result<String, ForgeError> {
    #[derive(Deserialize)]
    struct Reaction {
        user: User,
    }
    match api.session.get::<User>("user").await {
        Err(error) if error.status() == Some(StatusCode::FORBIDDEN) => {}
        account => return Ok(account?.login),
    }
    let path = api.path(&format!("issues/{number}/reactions"));
    let eyes = json!({"content": "eyes"});
    let reaction: Reaction = api.session.post(&path, &eyes).await?;
    api.session.delete(&path, Some(&eyes)).await?;
    Ok(reaction.user.login)
}

/// Whether a user is in a team. Gitea tells that only to the team's members and the organisation's owners.
pub(super) async fn is_in_team(
    session: &Session,
    team: Team<'_>,
    login: &str,
) -> Result<bool, ForgeError> {
    #[derive(Deserialize)]
    struct Listed {
        id: u64,
        name: String,
    }
    let explain = |error: ForgeError| match error.status() {
        Some(status) if error.is_hidden() => {
            let fix =
                "add the device's account to the team, and give its token `read:organization`";
            team.hidden(status.to_string(), fix)
        }
        _ => error,
    };
    let path = format!("orgs/{}/teams", team.organisation);
    let teams: Vec<Listed> = session.list(&path, &[]).await.map_err(explain)?;
    let Some(found) = teams
        .iter()
        .find(|listed| listed.name.eq_ignore_ascii_case(team.name))
    else {
        return Err(team.hidden("there is no such team".to_owned(), "check its name"));
    };
    let path = format!("teams/{}/members/{login}", found.id);
    let member = if_found(session.get::<IgnoredAny>(&path).await).map_err(explain)?;
    Ok(member.is_some())
}

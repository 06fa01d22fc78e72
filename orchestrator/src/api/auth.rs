//! Who is calling. The admin's token and a device's open different doors, and never each other's.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;

use crate::app::App;
use crate::error::{Error, Result};
use crate::store::Member;
use crate::token;

pub struct Admin {
    /// For the history.
    pub name: String,
}

impl Admin {
    pub async fn check(app: &App, secret: &str) -> Result<Self> {
        if token::sha256(secret.trim()) != app.store.admin_sha256().await? {
            return Err(Error::Unauthenticated(
                "that is not the admin's token; it is in the data folder's admin-token",
            ));
        }
        Ok(Self { name: "admin".to_owned() })
    }
}

/// A token that the handler judges itself.
pub struct Bearer(pub String);

impl FromRequestParts<Arc<App>> for Bearer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<App>) -> Result<Self> {
        let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match header {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                Ok(Self(secret.trim().to_owned()))
            }
            _ => Err(Error::Unauthenticated("send a token as `Authorization: Bearer TOKEN`")),
        }
    }
}

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Self::check(app, &Bearer::from_request_parts(parts, app).await?.0).await
    }
}

impl FromRequestParts<Arc<App>> for Member {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Bearer(secret) = Bearer::from_request_parts(parts, app).await?;
        let why = "the orchestrator does not know this device, or has revoked it; pair it again";
        app.store.authenticate(&secret).await?.ok_or(Error::Unauthenticated(why))
    }
}

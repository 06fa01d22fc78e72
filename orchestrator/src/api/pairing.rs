//! Handles the calls that give a machine a device's token.
//!
//! There are two ways to pair. In the device flow of RFC 8628, the machine asks for a [`code`], an
//! admin approves it ([`decide`]), and the machine polls for its [`token`]. With an enrolment, an
//! admin makes a pairing token ([`new_enrolment`]), which the machine trades ([`enrol`]). So it does
//! with a pool's token.

use std::time::Duration;

use axum::extract::State;
use axum::{Extension, Form, Json};
use connect_protocol::pairing::{
    Applicant, DEVICE_CODE_GRANT, Decision, Enrolment, NewEnrolment, Paired, PairingCode,
    RevokedEnrolments, TokenApplicant, TokenRequest,
};
use connect_protocol::work::Rotation;

use super::auth::Bearer;
use crate::access::Admin;
use crate::app::AppState;
use crate::error::{Error, Result};
use crate::peer::Peer;
use crate::store::AuthenticatedDevice;

/// How long a code may wait for its approval.
const CODE_SECONDS: u32 = 600;
/// How long a machine must wait between two polls for its token.
const POLL_SECONDS: u32 = 2;
const LONGEST_ENROLMENT: Duration = Duration::from_secs(30 * 86_400);

/// Starts the device flow, and returns the code that an admin must approve.
pub(super) async fn code(
    State(app): AppState,
    Extension(Peer(address)): Extension<Peer>,
    Form(applicant): Form<Applicant>,
) -> Result<Json<PairingCode>> {
    app.store.throttle(address).await?;
    let valid_for = Duration::from_secs(CODE_SECONDS.into());
    let (device_code, user_code) = app
        .store
        .new_pairing(&applicant.client_id, address, valid_for)
        .await?;
    Ok(Json(PairingCode {
        device_code,
        user_code,
        verification_uri: format!("{}/connect", app.public_url),
        expires_in: CODE_SECONDS,
        interval: POLL_SECONDS,
    }))
}

/// Approves or refuses a code.
pub(super) async fn decide(admin: Admin, Json(decision): Json<Decision>) -> Result<Json<()>> {
    admin
        .decide_pairing(&decision.user_code, decision.approve)
        .await?;
    Ok(Json(()))
}

/// Returns a device's token once its code is approved.
pub(super) async fn token(
    State(app): AppState,
    Extension(Peer(address)): Extension<Peer>,
    Form(request): Form<TokenRequest>,
) -> Result<Json<Paired>> {
    if request.grant_type != DEVICE_CODE_GRANT {
        return Err(Error::Pairing(
            "unsupported_grant_type",
            "only the device flow is supported",
        ));
    }
    let interval = Duration::from_secs(POLL_SECONDS.into());
    let paired = app
        .store
        .poll_pairing(&request.device_code, interval, address)
        .await?;
    Ok(Json(paired))
}

/// Makes a pairing token.
pub(super) async fn new_enrolment(
    admin: Admin,
    Json(new): Json<NewEnrolment>,
) -> Result<Json<Enrolment>> {
    if new.valid_for.0 > LONGEST_ENROLMENT {
        return Err(Error::Invalid(
            "a pairing token is valid for 30 days at most; a pool's in orchestrator.toml has no end".to_owned(),
        ));
    }
    Ok(Json(Enrolment {
        token: admin.new_enrolment(&new).await?,
        uses: Some(new.uses),
    }))
}

/// Ends all the pairing tokens that admins have made.
pub(super) async fn revoke_enrolments(admin: Admin) -> Result<Json<RevokedEnrolments>> {
    let count = admin.revoke_enrolments().await?;
    Ok(Json(RevokedEnrolments { count }))
}

/// Trades a pairing token for a device's token.
pub(super) async fn enrol(
    Bearer(secret): Bearer,
    State(app): AppState,
    Extension(Peer(address)): Extension<Peer>,
    Json(applicant): Json<TokenApplicant>,
) -> Result<Json<Paired>> {
    let paired = app.store.redeem_enrolment(&secret, &applicant, address);
    paired.await.map(Json)
}

/// Gives the calling device a new token, if its present one is due to be replaced.
///
/// `Bearer` comes first, because the OpenAPI document publishes the last argument that names a
/// caller.
pub(super) async fn rotate(
    Bearer(secret): Bearer,
    device: AuthenticatedDevice,
    State(app): AppState,
) -> Result<Json<Rotation>> {
    app.store.rotate(&device, &secret).await.map(Json)
}

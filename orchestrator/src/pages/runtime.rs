//! Lists the devices and their policies, and takes the forms that rename, drain and revoke them.

mod differences;
mod fleet;
mod groups;
mod outline;

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use connect_client::BaseUrl;
use connect_protocol::pairing::{Device, DeviceChange, DeviceState};
use connect_protocol::runs::{Page, Paging};
use connect_protocol::work::Setting;
use serde::Deserialize;

use self::fleet::Fleet;
use self::outline::{entries, outline, short_hash};
use super::form::{self, Fields};
use super::layout;
use super::show::Show;
use super::visitor::Visitor;
use crate::access::Admin;
use crate::error::Result;
use crate::store::Presence;
use crate::text::word;

/// The most characters of a setting that shares its line with others.
const NARROW_SETTING: usize = 24;

#[derive(Template)]
#[template(path = "runtime.html")]
struct RuntimePage<'a> {
    visitor: &'a Visitor,
    /// The address to give to `connectd pair`.
    url: &'a BaseUrl,
    devices: Page<Device>,
    fleet: Fleet,
    mistake: Option<&'a str>,
}

/// Which groups to show.
#[derive(Deserialize)]
pub(super) struct GroupQuery {
    /// The number of one of them.
    group: Option<usize>,
}

/// Lists the devices.
pub(super) async fn list(
    Extension(visitor): Extension<Visitor>,
    Query(paging): Query<Paging>,
    Query(query): Query<GroupQuery>,
) -> Result<Response> {
    render(&visitor, &paging, query.group, None).await
}

/// Changes a device, or shows the list again with the mistake.
pub(super) async fn submit(
    admin: Admin,
    Extension(visitor): Extension<Visitor>,
    Extension(fields): Extension<Fields>,
    Query(paging): Query<Paging>,
) -> Result<Response> {
    match change_device(&admin, &fields).await {
        Ok(()) => Ok(visitor.redirect(&visitor.here)),
        Err(error) => {
            let mistake = form::mistake(error)?;
            render(&visitor, &paging, None, Some(&mistake)).await
        }
    }
}

/// Sets the device's state if the form has one, and otherwise its name.
async fn change_device(admin: &Admin, fields: &Fields) -> Result<()> {
    let id = fields.required("device", str::parse)?;
    let state = fields.optional("state", word)?;
    let name = match state {
        Some(_) => None,
        None => Some(fields.required("name", str::parse)?),
    };
    let change = DeviceChange { name, state };
    admin.change_device(&id, &change).await.map(drop)
}

async fn render(
    visitor: &Visitor,
    paging: &Paging,
    group: Option<usize>,
    mistake: Option<&str>,
) -> Result<Response> {
    let page = RuntimePage {
        visitor,
        url: visitor.access.public_url(),
        devices: visitor.access.devices(Presence::Listed, paging).await?,
        fleet: Fleet::new(visitor.access.policy_sets().await?, group),
        mistake,
    };
    Ok(layout::form_page(visitor, "Runtime", &page, mistake))
}

/// Whether a setting needs a line of its own.
fn is_wide(setting: &Setting) -> bool {
    let length: usize = entries(setting).iter().map(|entry| entry.len() + 1).sum();
    length > NARROW_SETTING
}

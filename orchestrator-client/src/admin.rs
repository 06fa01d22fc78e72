//! Makes the calls of people: those that need their token, and those that log a terminal in.

use std::path::Path;

use connect_policy::{Id, Name};
use connect_protocol::Receipt;
use connect_protocol::access::{
    ForgeUser, Identity, IssuedToken, LoginCode, LoginPoll, NamedToken, NewSignInLink, NewToken,
    Person, Removal, SignInLink,
};
use connect_protocol::bundle::Bundle;
use connect_protocol::messages::{Message, NewMessage};
use connect_protocol::pairing::{
    Decision, Device, DeviceChange, Enrolment, NewEnrolment, RevokedEnrolments,
};
use connect_protocol::runs::{
    Control, DesignVersion, Environment, FollowUp, HistoryEntry, NewDesign, Page, Paging,
    ReleaseRequest, RunDetail, RunFilter, RunRequest, RunSummary,
};
use connect_protocol::work::{LOG_CHUNK, LogOffset};
use reqwest::Method;
use serde::de::DeserializeOwned;

use crate::archive::Unpacked;
use crate::client::{Client, fetch_archive, fetch_bytes, fetch_json};
use crate::error::Error;

/// The most items that the orchestrator puts on a page.
const LARGEST_PAGE: u32 = 200;

impl Client {
    /// Creates a named token.
    pub async fn new_token(&self, token: &NewToken) -> Result<IssuedToken, Error> {
        self.post("tokens", token).await
    }

    /// Lists the named tokens.
    pub async fn tokens(&self) -> Result<Vec<NamedToken>, Error> {
        self.get_all_pages("tokens").await
    }

    /// Revokes a named token.
    pub async fn revoke_token(&self, name: &Name) -> Result<(), Error> {
        fetch_json(self.request(Method::DELETE, &format!("tokens/{name}"))).await
    }

    /// Creates a link that signs a browser in as the caller, and leads to `run` if there is one.
    pub async fn sign_in_link(&self, run: Option<Id>) -> Result<SignInLink, Error> {
        self.post("sign-in-links", &NewSignInLink { run }).await
    }

    /// Begins a terminal's login. It needs no token.
    pub async fn login_code(&self) -> Result<LoginCode, Error> {
        self.post("login/code", &()).await
    }

    /// Polls for the personal token of a login. It needs no token.
    pub async fn login_token(&self, secret: &str) -> Result<IssuedToken, Error> {
        let secret = secret.to_owned();
        self.post("login/token", &LoginPoll { secret }).await
    }

    /// Ends this client's personal token.
    pub async fn log_out(&self) -> Result<(), Error> {
        fetch_json(self.request(Method::DELETE, "login")).await
    }

    /// Returns who this client acts as.
    pub async fn whoami(&self) -> Result<Identity, Error> {
        self.get("whoami").await
    }

    /// Lists the people who have signed in.
    pub async fn people(&self) -> Result<Vec<Person>, Error> {
        self.get_all_pages("people").await
    }

    /// Removes a person.
    pub async fn remove_person(&self, name: &Name) -> Result<Removal, Error> {
        fetch_json(self.request(Method::DELETE, &format!("people/{name}"))).await
    }

    /// Lets a removed person sign in again.
    pub async fn restore_person(&self, name: &Name) -> Result<(), Error> {
        self.post(&format!("people/{name}/restore"), &()).await
    }

    /// Links a forge's user to a person.
    pub async fn link_person(&self, name: &Name, user: &ForgeUser) -> Result<(), Error> {
        self.post(&format!("people/{name}/link"), user).await
    }

    /// Unlinks a forge's user from a person.
    pub async fn unlink_person(&self, name: &Name, user: &ForgeUser) -> Result<(), Error> {
        self.post(&format!("people/{name}/unlink"), user).await
    }

    /// Creates a pairing token.
    pub async fn new_enrolment(&self, new: &NewEnrolment) -> Result<Enrolment, Error> {
        self.post("enrolments", new).await
    }

    /// Ends all pairing tokens, but for those of `[pools]`.
    pub async fn revoke_enrolments(&self) -> Result<RevokedEnrolments, Error> {
        fetch_json(self.request(Method::DELETE, "enrolments")).await
    }

    /// Approves or refuses a machine that waits to be paired.
    pub async fn decide_pairing(&self, decision: &Decision) -> Result<(), Error> {
        self.post("pairing/decision", decision).await
    }

    /// Lists the devices.
    pub async fn devices(&self) -> Result<Vec<Device>, Error> {
        self.get_all_pages("devices").await
    }

    /// Lists the devices that have left the list.
    pub async fn left_devices(&self) -> Result<Vec<Device>, Error> {
        self.get_all_pages("devices/left").await
    }

    /// Renames, drains, resumes or revokes a device.
    pub async fn change_device(&self, device: &Id, change: &DeviceChange) -> Result<Device, Error> {
        let request = self.request(Method::PATCH, &format!("devices/{device}"));
        fetch_json(request.json(change)).await
    }

    /// Saves a design from its TOML.
    pub async fn save_design(&self, design: &NewDesign) -> Result<DesignVersion, Error> {
        self.post("designs", design).await
    }

    /// Lists the saved designs.
    pub async fn designs(&self) -> Result<Vec<DesignVersion>, Error> {
        self.get_all_pages("designs").await
    }

    /// Lists the environments, with their spending.
    pub async fn environments(&self) -> Result<Vec<Environment>, Error> {
        self.get("environments").await
    }

    /// Starts a run.
    pub async fn start_run(&self, request: &RunRequest) -> Result<RunSummary, Error> {
        self.post("runs", request).await
    }

    /// Starts a run that continues the branch of `run`.
    pub async fn follow_up(&self, run: &Id, comment: String) -> Result<RunSummary, Error> {
        let path = format!("runs/{run}/follow-ups");
        self.post(&path, &FollowUp { comment }).await
    }

    /// Asks for the forge's CI to run on a run's branch. A device does that soon after.
    pub async fn release(&self, run: &Id, commit: Option<String>) -> Result<RunSummary, Error> {
        let path = format!("runs/{run}/release");
        self.post(&path, &ReleaseRequest { commit }).await
    }

    /// Returns one page of the runs that match `filter`, the newest first.
    pub async fn runs(
        &self,
        filter: &RunFilter,
        paging: &Paging,
    ) -> Result<Page<RunSummary>, Error> {
        let request = self.request(Method::GET, "runs");
        fetch_json(request.query(filter).query(paging)).await
    }

    /// Returns a run with its attempts.
    pub async fn run(&self, run: &Id) -> Result<RunDetail, Error> {
        self.get(&format!("runs/{run}")).await
    }

    /// Returns all the events of a run.
    pub async fn history(&self, run: &Id) -> Result<Vec<HistoryEntry>, Error> {
        self.get_all_pages(&format!("runs/{run}/history")).await
    }

    /// Gives a run an instruction, such as to pause or to restart.
    pub async fn control(&self, run: &Id, control: &Control) -> Result<RunSummary, Error> {
        self.post(&format!("runs/{run}/control"), control).await
    }

    /// Sends a message to a run's agent.
    pub async fn tell(&self, run: &Id, text: String) -> Result<Message, Error> {
        let path = format!("runs/{run}/messages");
        self.post(&path, &NewMessage { text }).await
    }

    /// Returns the piece of an attempt's log that starts at `offset`. It is empty at the log's end.
    pub async fn log(&self, attempt: &Id, offset: u64) -> Result<Vec<u8>, Error> {
        let request = self.request(Method::GET, &format!("attempts/{attempt}/log"));
        fetch_bytes(request.query(&LogOffset { offset }), LOG_CHUNK).await
    }

    /// Downloads an attempt's artefacts into `folder`. `bytes` is their total size, from the result.
    pub async fn download_artefacts(
        &self,
        attempt: &Id,
        folder: &Path,
        bytes: u64,
    ) -> Result<Vec<Unpacked>, Error> {
        let request = self.request(Method::GET, &format!("attempts/{attempt}/artefacts"));
        fetch_archive(request, folder, bytes).await
    }

    /// Returns an attempt's receipt.
    pub async fn receipt(&self, attempt: &Id) -> Result<Receipt, Error> {
        self.get(&format!("attempts/{attempt}/receipt")).await
    }

    /// Returns an attempt's attestation.
    pub async fn attestation(&self, attempt: &Id) -> Result<Bundle, Error> {
        self.get(&format!("attempts/{attempt}/attestation")).await
    }

    /// Returns the attestations that devices have sent for a commit, which is a full id. None is verified.
    pub async fn attestations(&self, commit: &str) -> Result<Vec<Bundle>, Error> {
        let path = format!("commits/{commit}/attestations");
        self.get_all_pages(&path).await
    }

    async fn get_all_pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        let mut paging = Paging {
            after: None,
            limit: Some(LARGEST_PAGE),
        };
        loop {
            let request = self.request(Method::GET, path).query(&paging);
            let page: Page<T> = fetch_json(request).await?;
            items.extend(page.items);
            if page.next.is_none() {
                return Ok(items);
            }
            paging.after = page.next;
        }
    }
}

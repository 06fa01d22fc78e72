//! Makes a device's calls. Each is safe to repeat, except those that pair.

use std::path::Path;

use bytes::Bytes;
use connect_policy::Id;
use connect_protocol::messages::{Message, MessagesAfter};
use connect_protocol::pairing::{
    Applicant, DEVICE_CODE_GRANT, Device, Paired, PairingCode, Stopped, TokenApplicant,
    TokenRequest,
};
use connect_protocol::uploads::{Completion, UploadContent, UploadState};
use connect_protocol::work::{Claim, Decline, Job, Lease, LogOffset, Renewal, Report, Rotation};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Method};

use crate::archive::{self, Source};
use crate::client::{Client, TRANSFER_DEADLINE, fetch_archive, fetch_json};
use crate::error::Error;

impl Client {
    /// Starts a pairing that a person approves.
    pub async fn pairing_code(&self, applicant: &Applicant) -> Result<PairingCode, Error> {
        let request = self.request(Method::POST, "pairing/code");
        fetch_json(request.form(applicant)).await
    }

    /// Asks for the device's token. The call is refused until a person has approved the code.
    pub async fn pairing_token(&self, code: &PairingCode) -> Result<Paired, Error> {
        let form = TokenRequest {
            grant_type: DEVICE_CODE_GRANT.to_owned(),
            device_code: code.device_code.clone(),
        };
        let request = self.request(Method::POST, "pairing/token");
        fetch_json(request.form(&form)).await
    }

    /// Pairs unattended. The client's token must be a pairing token.
    pub async fn redeem_enrolment(&self, applicant: &TokenApplicant) -> Result<Paired, Error> {
        self.post("pairing/enrol", applicant).await
    }

    /// Returns what the orchestrator knows of this device.
    pub async fn own_device(&self) -> Result<Device, Error> {
        self.get("device").await
    }

    /// Asks for a new token, which the orchestrator gives only if one is due.
    pub async fn rotate_token(&self) -> Result<Rotation, Error> {
        fetch_json(self.request(Method::POST, "device/token")).await
    }

    /// Revokes this device.
    pub async fn unpair(&self) -> Result<(), Error> {
        fetch_json(self.request(Method::DELETE, "device")).await
    }

    /// Says that this device has stopped.
    pub async fn say_stopped(&self, stopped: &Stopped) -> Result<(), Error> {
        self.post("device/stopped", stopped).await
    }

    /// Asks for work. The orchestrator holds the call for a while if it has none.
    pub async fn claim(&self, claim: &Claim) -> Result<Job, Error> {
        self.post("device/claim", claim).await
    }

    /// Hands an attempt back unstarted, for another device to take.
    pub async fn decline(&self, attempt: &Id, reason: String) -> Result<(), Error> {
        let path = attempt_path(attempt, "decline");
        self.post(&path, &Decline { reason }).await
    }

    /// Renews an attempt's lease. With `wait`, the orchestrator holds the call until the next renewal
    /// is due or the attempt is cancelled.
    pub async fn renew(&self, attempt: &Id, wait: bool) -> Result<Lease, Error> {
        let path = attempt_path(attempt, "lease");
        self.post(&path, &Renewal { wait }).await
    }

    /// Downloads an attempt's inbox into `folder`.
    pub async fn download_inbox(
        &self,
        attempt: &Id,
        folder: &Path,
        max_bytes: u64,
    ) -> Result<(), Error> {
        let request = self.request(Method::GET, &attempt_path(attempt, "inbox"));
        fetch_archive(request, folder, max_bytes).await?;
        Ok(())
    }

    /// Adds to an attempt's log, and returns how much of the log the orchestrator now has.
    pub async fn append_log(
        &self,
        attempt: &Id,
        offset: u64,
        bytes: Vec<u8>,
    ) -> Result<u64, Error> {
        let path = attempt_path(attempt, "log");
        self.append(&path, offset, bytes.into()).await
    }

    /// Adds to an attempt's shared conversation, and returns how much of it the orchestrator now has.
    pub async fn append_conversation(
        &self,
        attempt: &Id,
        offset: u64,
        bytes: Vec<u8>,
    ) -> Result<u64, Error> {
        let path = attempt_path(attempt, "conversation");
        self.append(&path, offset, bytes.into()).await
    }

    /// Fetches the messages for a running attempt's agent that follow the one numbered `after`.
    pub async fn new_messages(&self, attempt: &Id, after: u32) -> Result<Vec<Message>, Error> {
        let path = attempt_path(attempt, "messages");
        self.post(&path, &MessagesAfter { after }).await
    }

    /// Streams an attempt's artefacts in one request.
    pub async fn upload_artefacts(
        &self,
        attempt: &Id,
        files: Vec<(String, Source)>,
    ) -> Result<(), Error> {
        let body = Body::wrap_stream(archive::pack(files));
        let request = self.request(Method::PUT, &attempt_path(attempt, "artefacts"));
        fetch_json(request.timeout(TRANSFER_DEADLINE).body(body)).await
    }

    /// Sends an attempt's result in one request.
    pub async fn report(&self, attempt: &Id, report: &Report) -> Result<(), Error> {
        let request = self.request(Method::PUT, &attempt_path(attempt, "result"));
        fetch_json(request.json(report)).await
    }

    /// Sends all of an [`Upload`](crate::Upload) in one request.
    pub async fn upload_whole(
        &self,
        attempt: &Id,
        content: UploadContent,
        bytes: Bytes,
    ) -> Result<(), Error> {
        let (call, media_type) = match content {
            UploadContent::Artefacts => ("artefacts", "application/x-tar"),
            UploadContent::Result => ("result", "application/json"),
        };
        let request = self.request(Method::PUT, &attempt_path(attempt, call));
        fetch_json(request.header(CONTENT_TYPE, media_type).body(bytes)).await
    }

    /// Sends one piece of an upload, and returns how much of the upload the orchestrator now has.
    pub async fn upload_piece(
        &self,
        attempt: &Id,
        name: &Id,
        offset: u64,
        piece: Bytes,
    ) -> Result<u64, Error> {
        let path = attempt_path(attempt, &format!("uploads/{name}"));
        self.append(&path, offset, piece).await
    }

    /// Asks the orchestrator to use an upload, and returns how far the upload has come.
    pub async fn complete_upload(
        &self,
        attempt: &Id,
        name: &Id,
        completion: Completion,
    ) -> Result<UploadState, Error> {
        let path = attempt_path(attempt, &format!("uploads/{name}"));
        self.post(&path, &completion).await
    }

    /// Puts `bytes` at `offset` of a log or an upload, and returns its new length.
    async fn append(&self, path: &str, offset: u64, bytes: Bytes) -> Result<u64, Error> {
        let request = self.request(Method::PUT, path).query(&LogOffset { offset });
        let end: LogOffset = fetch_json(request.body(bytes)).await?;
        Ok(end.offset)
    }
}

fn attempt_path(attempt: &Id, call: &str) -> String {
    format!("device/attempts/{attempt}/{call}")
}

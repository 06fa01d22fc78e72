//! Reads a call of the API, and builds its answer.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};

const DEFAULT_PAGE_SIZE: usize = 30;
const MAX_PAGE_SIZE: usize = 100;

/// A call whose credential has been accepted.
pub(super) struct Call {
    pub user: String,
    pub url: Url,
    /// The values of the names in braces in the operation's path.
    pub path: BTreeMap<&'static str, String>,
    pub body: Value,
}

pub(super) struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

/// An answer, or the refusal with which a handler left early.
pub(super) type Handled = Result<Answer, Answer>;

impl Call {
    /// Returns a number in the path.
    pub(super) fn number(&self, name: &str) -> Result<u64, Answer> {
        self.path[name].parse().map_err(|_| Answer::not_found())
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self.url.query_pairs();
        let (_, value) = pairs.find(|(key, _)| key == name)?;
        Some(value.into_owned())
    }

    /// Returns the parameter `since`, or the earliest time.
    pub(super) fn since(&self) -> Result<Timestamp, Answer> {
        match self.query("since") {
            Some(time) => time
                .parse()
                .map_err(|_| Answer::invalid("since is no time")),
            None => Ok(Timestamp::MIN),
        }
    }

    /// Whether the parameter `state` asks for an issue that is open, or for one that is not.
    pub(super) fn wants_state(&self, is_open: bool) -> bool {
        match self.query("state").as_deref() {
            Some("all") => true,
            Some("closed") => !is_open,
            _ => is_open,
        }
    }

    /// Returns a field of the body that must be there.
    pub(super) fn text(&self, name: &str) -> Result<&str, Answer> {
        let missing = || Answer::invalid(&format!("{name} is missing"));
        self.body[name].as_str().ok_or_else(missing)
    }

    /// Returns a list of text in the body, which is empty if it is left out.
    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        let items = self.body[name].as_array().into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Answers with the page of `items` that was asked for, and a link to the next if there is one.
    pub(super) fn page(&self, items: Vec<Value>) -> Answer {
        let number_in = |name| self.query(name)?.parse::<usize>().ok();
        let size = number_in("per_page").unwrap_or(DEFAULT_PAGE_SIZE);
        let size = size.clamp(1, MAX_PAGE_SIZE);
        let page = number_in("page").unwrap_or(1).max(1);
        let last = items.len().div_ceil(size);

        let shown = items.into_iter().skip((page - 1) * size).take(size);
        let answer = Answer::ok(shown.collect());
        let mut links = Vec::new();
        if page > 1 {
            links.push(self.link(page - 1, "prev"));
        }
        if page < last {
            links.extend([self.link(page + 1, "next"), self.link(last, "last")]);
        }
        if links.is_empty() {
            return answer;
        }
        answer.header("link", links.join(", "))
    }

    /// Answers as [`Self::page`] does, with the page under `key` beside the `total_count`.
    pub(super) fn counted_page(&self, key: &str, items: Vec<Value>) -> Answer {
        let total = items.len();
        let mut answer = self.page(items);
        answer.body = json!({"total_count": total, key: answer.body});
        answer
    }

    fn link(&self, page: usize, relation: &str) -> String {
        let others = self.url.query_pairs().filter(|(key, _)| key != "page");
        let mut url = self.url.clone();
        url.query_pairs_mut()
            .clear()
            .extend_pairs(others)
            .append_pair("page", &page.to_string());
        format!("<{url}>; rel=\"{relation}\"")
    }
}

impl Answer {
    pub(super) fn new(status: u16, body: Value) -> Self {
        let headers = Vec::new();
        Self {
            status,
            headers,
            body,
        }
    }

    pub(super) fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub(super) fn created(body: Value) -> Self {
        Self::new(201, body)
    }

    pub(super) fn refusal(status: u16, message: &str) -> Self {
        let help = "https://docs.github.com/rest";
        Self::new(
            status,
            json!({"message": message, "documentation_url": help}),
        )
    }

    pub(super) fn not_found() -> Self {
        Self::refusal(404, "Not Found")
    }

    /// Returns a 422, which has its cause in a list beside the message.
    pub(super) fn invalid(cause: &str) -> Self {
        let mut answer = Self::refusal(422, "Validation Failed");
        answer.body["errors"] = json!([{"code": "custom", "message": cause}]);
        answer
    }

    pub(super) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

//! Reads lists that a forge serves in pages.

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::rate_limit::text;
use super::session::{Answer, Query, Session, call_failed};
use crate::forge::error::{CallError, ForgeError};

/// The most pages of one list: 20,000 entries on GitHub, and by default 10,000 on Gitea. A longer list
/// is an error, and never taken for a whole one.
const MOST_PAGES: usize = 200;

impl Session {
    /// Reads all of a list whose pages are arrays.
    pub(in crate::forge) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Query<'_>,
    ) -> Result<Vec<T>, ForgeError> {
        self.list_at(path, query, "").await
    }

    /// Reads all of a list whose pages each have an array at a JSON `pointer`, such as `/statuses`.
    pub(in crate::forge) async fn list_at<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Query<'_>,
        pointer: &str,
    ) -> Result<Vec<T>, ForgeError> {
        let mut entries = Vec::new();
        for number in 1.. {
            let page = self.page(path, query, pointer, number).await?;
            let is_empty = page.body.is_empty();
            entries.extend(page.body);
            if is_empty || !has_more(&page.headers, entries.len()) {
                break;
            }
        }
        Ok(entries)
    }

    /// Reads one page of a list. The first has the `number` 1.
    pub(in crate::forge) async fn page<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Query<'_>,
        pointer: &str,
        number: usize,
    ) -> Result<Answer<Vec<T>>, ForgeError> {
        let mut url = self.url(path);
        if number > MOST_PAGES {
            return Err(ForgeError::TooManyPages {
                path: url.path().to_owned(),
                most: MOST_PAGES,
            });
        }
        url.query_pairs_mut()
            .extend_pairs(query)
            .extend_pairs([self.page_size])
            .append_pair("page", &number.to_string());
        let Answer::<Value> { headers, mut body } =
            self.call(Method::GET, url.clone(), None).await?;

        // Gitea writes null for some empty lists.
        let array = body.pointer_mut(pointer).map(Value::take);
        match serde_json::from_value::<Option<Vec<T>>>(array.unwrap_or_default()) {
            Ok(entries) => Ok(Answer {
                headers,
                body: entries.unwrap_or_default(),
            }),
            Err(error) => Err(call_failed(
                &Method::GET,
                &url,
                CallError::UnexpectedAnswer(error),
            )),
        }
    }
}

/// Whether another page follows. Some of Gitea's lists have no `Link`, and only say how long they are.
fn has_more(headers: &HeaderMap, entries_so_far: usize) -> bool {
    let has_next = text(headers, "link").is_some_and(|links| links.contains("rel=\"next\""));
    let total = text(headers, "x-total-count").and_then(|total| total.parse::<usize>().ok());
    has_next || total.is_some_and(|total| total > entries_so_far)
}

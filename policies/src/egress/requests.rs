//! Matches a request against the methods, paths and query that a rule allows.

use super::method::Method;
use super::path::{Readings, UrlPattern};
use super::target::Request;

/// One kind of request that a rule allows. A part that is `None` allows anything.
#[derive(Debug, Clone)]
pub(crate) struct RequestPattern {
    pub(super) methods: Option<Vec<Method>>,
    pub(super) paths: Option<Vec<UrlPattern>>,
    /// The exact query. The empty one also matches a request that has none.
    pub(super) query: Option<&'static str>,
}

impl RequestPattern {
    /// Tells whether `request` is of this kind. `path` is its path, or `None` if that is unsafe to match.
    pub(super) fn matches(&self, request: &Request, path: Option<&Readings>) -> bool {
        self.allows_method(&request.method)
            && self.allows_query(request.query.as_deref())
            && self.allows_path(path)
    }

    /// Tells whether this lists all that `other` does. Path patterns are compared as they are written.
    pub(super) fn includes(&self, other: &Self) -> bool {
        list_includes(self.methods.as_deref(), other.methods.as_deref())
            && list_includes(self.paths.as_deref(), other.paths.as_deref())
            && (self.query.is_none() || self.query == other.query)
    }

    /// Tells whether this restricts the method or the path.
    pub(super) fn is_narrowed(&self) -> bool {
        self.methods.is_some() || self.paths.is_some()
    }

    fn allows_method(&self, method: &str) -> bool {
        match &self.methods {
            Some(methods) => methods.iter().any(|listed| listed.as_str() == method),
            None => true,
        }
    }

    fn allows_query(&self, query: Option<&str>) -> bool {
        match self.query {
            Some(exact) => exact == query.unwrap_or_default(),
            None => true,
        }
    }

    fn allows_path(&self, path: Option<&Readings>) -> bool {
        match (&self.paths, path) {
            (Some(patterns), Some(path)) => patterns.iter().any(|pattern| pattern.matches(path)),
            (Some(_), None) => false,
            (None, _) => true,
        }
    }
}

/// Tells whether `wider` has every entry of `narrower`, where `None` stands for all possible entries.
fn list_includes<T: PartialEq>(wider: Option<&[T]>, narrower: Option<&[T]>) -> bool {
    match (wider, narrower) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(wider), Some(narrower)) => narrower.iter().all(|entry| wider.contains(entry)),
    }
}

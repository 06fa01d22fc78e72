//! Builds the groups of fields that many objects have.

use serde_json::{Map, Value, json};

/// When all that the stand-in has from its start was made.
pub(super) const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// Returns one object with the fields of all. Of two with one name, the later counts.
pub(in crate::github) fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let mut all = Map::new();
    for object in objects {
        let Value::Object(fields) = object else {
            panic!("not an object: {object}");
        };
        all.extend(fields);
    }
    all.into()
}

/// Returns an object's id in the GraphQL API. `kind` is its prefix, such as `PR`.
pub(in crate::github) fn node_id(kind: &str, id: u64) -> String {
    format!("{kind}_{id:x}")
}

/// Returns the fields that name an object: its two ids, and its address in the API.
pub(super) fn identity(kind: &str, id: u64, url: &str) -> Value {
    json!({"id": id, "node_id": node_id(kind, id), "url": url})
}

/// Returns `NAME_url` for each word of `names`, with an address below `url`.
pub(super) fn addresses(url: &str, names: &str) -> Value {
    let field = |name| (format!("{name}_url"), format!("{url}/{name}"));
    names.split_whitespace().map(field).collect()
}

/// Returns a field with this value for each word of `names`.
pub(super) fn each(names: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    let field = |name| (name, value.clone());
    names.split_whitespace().map(field).collect()
}

/// Returns `_links`, with an entry for each word of `names`.
pub(super) fn links(url: &str, names: &str) -> Value {
    json!({"_links": each(names, json!({"href": url}))})
}

//! Shows and downloads a receipt, and its attestation. The page follows the shape of the receipt's JSON, so that
//! whatever a receipt records is shown.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use connect_policy::Id;
use serde_json::{Map, Value};

use super::download::attachment;
use super::layout;
use super::visitor::Visitor;
use crate::access::Access;
use crate::error::Result;
use crate::text::shortened;

/// The most rows of one table. The download has them all.
const MAX_ROWS: usize = 1000;
/// The most characters of one string.
const MAX_TEXT: usize = 1000;

#[derive(Template)]
#[template(path = "receipt.html")]
struct ReceiptPage {
    run: Id,
    attempt: Id,
    /// First the receipt's plain values, and then one section for each of its objects.
    sections: Vec<Section>,
    /// One for each of the receipt's arrays.
    tables: Vec<Table>,
}

struct Section {
    heading: String,
    facts: Vec<Fact>,
}

struct Fact {
    name: String,
    value: String,
}

struct Table {
    heading: String,
    /// How many items the array has, which may be more than `rows`.
    count: usize,
    columns: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Shows an attempt's receipt.
pub(super) async fn show(
    Extension(visitor): Extension<Visitor>,
    Path(attempt): Path<Id>,
) -> Result<Response> {
    let visible = visitor.access.attempt(&attempt).await?;
    let run = visible.run().id().clone();
    let receipt = serde_json::to_value(visible.receipt().await?)?;
    let receipt: Map<String, Value> = serde_json::from_value(receipt)?;

    let mut plain_values = Section {
        heading: "Attempt".to_owned(),
        facts: Vec::new(),
    };
    let mut sections = Vec::new();
    let mut tables = Vec::new();
    for (key, value) in &receipt {
        match value {
            Value::Null => {}
            Value::Array(items) => tables.push(table(key, items)),
            Value::Object(object) => sections.push(section(key, object)),
            _ => plain_values.facts.push(fact(key, value)),
        }
    }
    sections.insert(0, plain_values);

    let title = format!("Receipt of {attempt}");
    let page = ReceiptPage {
        run,
        attempt,
        sections,
        tables,
    };
    Ok(layout::page(&visitor, &title, &page))
}

/// Sends an attempt's receipt as JSON.
pub(super) async fn download(access: Access, Path(attempt): Path<Id>) -> Result<Response> {
    let receipt = access.attempt(&attempt).await?.receipt().await?;
    let name = format!("{attempt}.receipt.json");
    Ok(attachment(&name, receipt.to_file()))
}

/// Sends an attempt's attestation.
pub(super) async fn attestation(access: Access, Path(attempt): Path<Id>) -> Result<Response> {
    let bundle = access.attempt(&attempt).await?.attestation().await?;
    let name = format!("{attempt}.attestation.json");
    Ok(attachment(&name, bundle.to_file()))
}

fn section(key: &str, object: &Map<String, Value>) -> Section {
    Section {
        heading: label(key),
        facts: object.iter().map(|(key, value)| fact(key, value)).collect(),
    }
}

fn fact(key: &str, value: &Value) -> Fact {
    Fact {
        name: label(key),
        value: cell(value),
    }
}

/// Lays out an array. The keys of its first item are the columns; items that are not objects get
/// one column without a heading.
fn table(key: &str, items: &[Value]) -> Table {
    let keys: Vec<&String> = match items.first() {
        Some(Value::Object(first)) => first.keys().collect(),
        _ => Vec::new(),
    };
    let rows = items.iter().take(MAX_ROWS).map(|item| row(item, &keys));
    Table {
        heading: label(key),
        count: items.len(),
        columns: keys.iter().map(|key| label(key)).collect(),
        rows: rows.collect(),
    }
}

fn row(item: &Value, keys: &[&String]) -> Vec<String> {
    if keys.is_empty() {
        return vec![cell(item)];
    }
    keys.iter().map(|key| cell(&item[key])).collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "–".to_owned(),
        Value::Bool(true) => "yes".to_owned(),
        Value::Bool(false) => "no".to_owned(),
        Value::String(text) => shortened(text, MAX_TEXT),
        Value::Object(object) => {
            let parts: Vec<_> = object
                .iter()
                .map(|(key, value)| format!("{key} {}", cell(value)))
                .collect();
            parts.join(", ")
        }
        Value::Array(items) if items.is_empty() => "none".to_owned(),
        Value::Array(items) => {
            let parts: Vec<_> = items.iter().take(MAX_ROWS).map(cell).collect();
            parts.join(", ")
        }
        Value::Number(_) => value.to_string(),
    }
}

/// Turns a key such as `cost_usd` into words such as `Cost (USD)`.
fn label(key: &str) -> String {
    let words = key
        .replace('_', " ")
        .replace("sha256", "SHA-256")
        .replace("usd", "(USD)")
        .replace("cpus", "CPUs");
    let mut letters = words.chars();
    match letters.next() {
        Some(first) => format!("{}{}", first.to_uppercase(), letters.as_str()),
        None => String::new(),
    }
}

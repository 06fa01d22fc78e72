//! Writes the JSON files that people are given.

use serde::Serialize;

/// Returns a value as indented JSON with a final line end.
pub(crate) fn json_file(value: &impl Serialize) -> Vec<u8> {
    let mut json = serde_json::to_vec_pretty(value).expect("it is plain data");
    json.push(b'\n');
    json
}

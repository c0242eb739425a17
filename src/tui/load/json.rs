//! JSON records as text, which a screen keeps for the Save key.

use crate::output::{json, json::JsonRecord};

/// The records as JSON, one per line, as `--json` prints them.
pub fn json_lines(records: Vec<JsonRecord>) -> String {
    let mut bytes = Vec::new();
    json::write(&mut bytes, records).expect("a Vec takes any bytes");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

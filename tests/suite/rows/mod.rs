//! `rows` and `history` on the fixtures.

mod damage;
mod history;
pub mod recovery;
pub mod values;
mod zheap;

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    fixture::Fixture,
    run::{Outcome, text},
};

impl Fixture {
    fn rows(&self, arguments: &[&str]) -> Outcome {
        self.json(&[&["rows"], arguments].concat())
    }

    fn path_of(&self, table: &str) -> PathBuf {
        self.pgdata().join(text(&self.json(&["ls", table]).record("relation")["path"]))
    }

    fn toast_of(&self, table: &str) -> PathBuf {
        let oid = &self.json(&["ls", table]).record("relation")["oid"];
        self.path_of(&format!("pg_toast.pg_toast_{oid}"))
    }
}

fn column(rows: &[Value], key: &str) -> Vec<Value> {
    rows.iter().map(|row| row[key].clone()).collect()
}

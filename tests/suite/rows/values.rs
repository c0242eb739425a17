//! Values against the server's COPY, and the ways to choose and to write them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::column;
use crate::{
    fixture::{Fixture, MAJORS},
    run::{Outcome, find, list, pgstrata, text},
};

#[track_caller]
pub fn assert_same_text(ours: &str, theirs: &str, what: &str) {
    let differing = ours.split('\n').zip(theirs.split('\n')).find(|(ours, theirs)| ours != theirs);
    let start = |line: &str| line.chars().take(600).collect::<String>();
    assert_eq!(differing.map(|(ours, theirs)| (start(ours), start(theirs))), None, "{what}");
    assert_eq!(ours.len(), theirs.len(), "{what}");
}

/// Of the whole cluster. It fails for the databases and the catalogs that a fixture leaves out, and for nothing else.
pub fn export(fixture: &Fixture, folder: &Path, options: &[&str]) {
    let report = fixture.text(&[&["rows", "--output", folder.to_str().unwrap()], options].concat());
    assert_ne!(report.code, Some(2), "{}", report.stderr);
    for error in report.stderr.lines().filter_map(|line| line.strip_prefix("error ")) {
        let is_left_out = error.starts_with("table_left_out") || error.starts_with("file_missing");
        assert!(is_left_out && error.contains("/base/"), "{error}");
    }
}

/// Every table in `answers/rows`, which has the same names as an export.
pub fn export_equals_copy(fixture: &Fixture) {
    let folder = fixture.scratch("export");
    for format in ["text", "csv"] {
        export(fixture, &folder, &["--format", format]);
    }
    assert!(compare_with_answers(fixture, &folder, "", |ours| ours) > 100);
}

/// Gives how many answers have a name with that `ending`.
fn compare_with_answers(
    fixture: &Fixture,
    export: &Path,
    ending: &str,
    adapt: impl Fn(String) -> String,
) -> usize {
    let mut answers: Vec<_> =
        fs::read_dir(fixture.root().join("answers/rows")).unwrap().map(Result::unwrap).collect();
    answers.retain(|answer| answer.file_name().to_string_lossy().ends_with(ending));
    for answer in &answers {
        let [ours, theirs] = [export.join(answer.file_name()), answer.path()]
            .map(|path| fs::read_to_string(path).unwrap());
        assert_same_text(&adapt(ours), &theirs, &answer.path().display().to_string());
    }
    answers.len()
}

#[test]
fn text_and_csv_equal_copy() {
    ["values-12", "values-18", "values-19"]
        .map(Fixture::unpack)
        .iter()
        .for_each(export_equals_copy);
}

/// A leading column sends every row the long way, which otherwise few take.
#[test]
fn text_after_a_ctid_equals_copy() {
    let fixture = Fixture::unpack("values-18");
    let folder = fixture.scratch("export");
    export(&fixture, &folder, &["--ctid"]);
    let without_ctids = |ours: String| {
        let lines = ours.split_inclusive('\n');
        lines.map(|line| line.split_once('\t').map_or("\n", |(_, rest)| rest)).collect()
    };
    assert!(compare_with_answers(&fixture, &folder, ".copy", without_ctids) > 50);
}

#[test]
fn a_fresh_snapshot_sees_the_rows_that_the_server_does() {
    for fixture in MAJORS.map(|major| Fixture::unpack(&format!("heap-{major}"))) {
        let theirs = fixture.answers("visible_rows");
        let theirs = list(&find(&theirs, "name", "states")["rows"]);
        let ours: BTreeSet<_> = fixture
            .rows(&["states"])
            .ok()
            .records("row")
            .iter()
            .map(|row| row["ctid"].to_string())
            .collect();
        assert_eq!(ours, theirs.iter().map(|row| row["ctid"].to_string()).collect());
        let states = |rows: Vec<Value>| column(&rows, "state");
        let mut items = list(&fixture.json(&["page", "states"]).record("page")["items"]).to_vec();
        items.retain(|item| item["state"].is_string());
        assert_eq!(states(fixture.rows(&["states", "--all"]).ok().records("row")), states(items));
    }
}

#[test]
fn json_has_the_same_text_in_column_order() {
    let fixture = Fixture::unpack("values-18");
    let rows = fixture.rows(&["toasted"]).ok();
    assert!(rows.stdout.contains(r#""values":{"id":"1","squeezed":"inline "#));
    let large = &rows.records("row")[2]["values"];
    assert!(
        large["squeezed"] == "é\"\n".repeat(400_000)
            && large["data"] == format!("\\x{}", "00ff".repeat(600_000))
    );
    assert_eq!((&large["whole"], &rows.record("rows_summary")["rows"]), (&Value::Null, &25.into()));
}

#[test]
fn columns_blocks_and_a_limit_can_be_chosen() {
    let fixture = Fixture::unpack("values-12");
    let shown = |arguments: &[&str]| fixture.text(&[&["rows"], arguments].concat()).ok().stdout;
    assert_eq!(
        shown(&["parted", "--select", "NOTE,id", "--ctid", "-n", "3", "--format", "csv"]),
        "ctid,note,id\n\"(0,1)\",row 8,8\n\"(0,2)\",row 9,9\n\"(0,1)\",row 10,10\n"
    );
    let all = fixture.rows(&["t_composite"]).records("row");
    let second: Vec<_> =
        all.iter().filter(|row| text(&row["ctid"]).starts_with("(1,")).cloned().collect();
    assert!(
        !second.is_empty() && fixture.rows(&["t_composite", "-b", "1"]).records("row") == second
    );
    fixture
        .text(&["rows", "altered", "--select", "gone"])
        .exits(2)
        .says("Its columns are id, wide, twice");
    fixture.text(&["rows", "parted_low_key"]).exits(2).says("is a btree index");
}

#[test]
fn what_cannot_be_printed_is_said() {
    let fixture = Fixture::unpack("values-18");
    assert_eq!(fixture.text(&["rows", "opaque"]).ok().stdout, "1\t'a' & 'b'\t{'a'}\n");
    assert_eq!(
        fixture
            .text(&["rows", "virtual"])
            .ok()
            .says(
                "Column twice of lab.apart.virtual is left out, because a virtual generated column"
            )
            .stdout,
        "1\tone\n"
    );
}

#[test]
fn a_lone_file_is_read_with_the_types_given() {
    let fixture = Fixture::unpack("values-18");
    let copy = |from: PathBuf, to: &str| {
        fs::copy(from, fixture.scratch(to)).unwrap();
        fixture.scratch(to).to_str().unwrap().to_owned()
    };
    let lone = |arguments: &[&str]| -> Outcome { pgstrata([&["rows"], arguments].concat()) };
    let table = copy(fixture.path_of("toasted"), "table");
    let toast = copy(fixture.toast_of("toasted"), "toast");
    lone(&[&table]).exits(2).says("--columns 'id int, name text'");
    lone(&[&table, "--columns", "int, raster"])
        .exits(2)
        .says("column 2 ('raster') does not name a type that pgstrata knows");
    let columns = "\"id\" INTEGER, squeezed character varying (9),\r\n whole text, data bytea, doc jsonb, list int4 []";
    let whole = lone(&[&table, "--columns", columns, "--toast", &toast, "--format", "csv"])
        .exits(1)
        .says("row_state_unknown");
    assert!(whole.stdout == fixture.answer_text("rows/lab.public.toasted.csv"));
    assert!(lone(&[&table, "--columns", "int"]).stdout.starts_with("1\n2\n3\n10\n"));
    lone(&[&table, "--columns", columns])
        .exits(1)
        .says("no TOAST table was found or given with --toast");

    let legacy = copy(fixture.path_of("café"), "legacy");
    assert_eq!(
        lone(&[&legacy, "--columns", "text"]).exits(1).says("--encoding").stdout,
        "Zo\\\\xeb\n"
    );
    assert_eq!(lone(&[&legacy, "--columns", "text", "--encoding", "latin1"]).stdout, "Zoë\n");
}

#[test]
fn page_shows_values_and_keys() {
    let fixture = Fixture::unpack("values-12");
    let items = |arguments: &[&str]| {
        list(&fixture.json(&[&["page"], arguments].concat()).ok().record("page")["items"]).to_vec()
    };
    assert_eq!(
        column(&items(&["altered"]), "values"),
        column(&fixture.rows(&["altered"]).records("row"), "values")
    );
    assert_eq!(
        items(&["parted_low_key", "-b", "1"])[1]["values"],
        json!({"note": "row 9", "id": "9"})
    );
    assert_eq!(items(&["toasted"])[2]["unread"], json!(["squeezed", "data", "doc"]));
}

#[test]
fn an_export_overwrites_nothing_and_stays_out_of_the_cluster() {
    let fixture = Fixture::unpack("values-12");
    let export = |folder: PathBuf| {
        fixture.text(&["rows", "-d", "lab", "parted*", "-o", folder.to_str().unwrap()])
    };
    assert_eq!(export(fixture.scratch("out")).ok().shows("5 0 ").stdout.lines().count(), 2);
    export(fixture.scratch("out")).exits(2).says("File exists");
    export(fixture.pgdata().join("out")).exits(2).says("which pgstrata only reads");
}

#[test]
fn tables_can_be_exported_into_one_folder_one_by_one() {
    let fixture = Fixture::unpack("shop");
    let folder = fixture.scratch("out");
    let export = |table| {
        fixture.text(&["rows", table, "--format", "sql", "-o", folder.to_str().unwrap()]).ok()
    };
    export("orders").shows("To restore: psql");
    export("customers").says("shop.restore.sql is from an earlier export");
    assert_eq!(folder.read_dir().unwrap().count(), 3);
}

#[test]
fn several_tables_need_a_folder_and_each_is_written_once() {
    let fixture = Fixture::unpack("shop");
    fixture.text(&["rows", "orders", "customers"]).exits(2).says("give --output DIR");
    let folder = fixture.scratch("out");
    fixture.text(&["rows", "orders", "order*", "customers", "-o", folder.to_str().unwrap()]).ok();
    assert_eq!(folder.read_dir().unwrap().count(), 2);
    fixture
        .text(&["rows", "-o", folder.to_str().unwrap()])
        .exits(2)
        .says("never overwrites this file");
    assert_eq!(folder.read_dir().unwrap().count(), 2);
}

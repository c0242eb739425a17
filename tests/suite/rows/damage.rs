//! Damage to real rows: each lost value is named, and costs nothing else.

use std::fs;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::column;
use crate::{
    fixture::{BLOCK, Fixture, overwrite},
    run::{list, number, text},
};

/// It has no checksums.
fn values() -> Fixture {
    Fixture::unpack("values-12")
}

/// Where the columns of an item on the first page start.
fn data_offset(fixture: &Fixture, table: &str, lp: usize) -> u64 {
    let item = &fixture.json(&["page", table, "-b", "0"]).record("page")["items"][lp - 1];
    number(&item["lp_off"]) + number(&item["t_hoff"])
}

#[test]
fn a_missing_chunk_costs_one_value() {
    let fixture = values();
    let mut sound = fixture.rows(&["toasted"]).ok().records("row");
    let toast = fixture.toast_of("toasted");
    overwrite(&toast, toast.metadata().unwrap().len() - BLOCK + 24, &[0; 4]);

    let damaged = fixture.rows(&["toasted"]).exits(1);
    let (rows, finding) = (damaged.records("row"), damaged.record("finding"));
    let nth = rows.iter().position(|row| row["unread"] == json!(["squeezed"])).unwrap();
    assert_eq!(
        (&finding["code"], &finding["attnum"], &finding["lp"]),
        (&"toast_chunk_missing".into(), &2.into(), &(nth + 1).into())
    );
    (sound[nth]["values"]["squeezed"], sound[nth]["unread"]) = (Value::Null, json!(["squeezed"]));
    assert!(rows == sound);

    let history = fixture.json(&["history", "toasted", text(&rows[nth]["ctid"])]);
    assert_eq!(history.exits(1).finding_codes(), ["toast_chunk_missing"]);

    let last_lines = |options: &[&str]| {
        let outcome = fixture
            .text(&[&["rows", "toasted", "--select", "id,squeezed"], options].concat())
            .exits(1)
            .says("column squeezed of row (0,25)");
        outcome
            .stdout
            .lines()
            .rev()
            .take(5)
            .map(|line| line.chars().take(30).collect::<String>())
            .collect::<Vec<_>>()
    };
    assert_eq!(last_lines(&[])[0], "5\t<damaged>");
    assert_eq!(last_lines(&["--format", "csv"])[0], "5,<damaged>");
    assert_eq!(last_lines(&["--on-damage", "null"])[0], "5\t\\N");
    assert!(last_lines(&["--on-damage", "skip"])[0].starts_with("4\t"));
    assert_eq!(last_lines(&["--format", "sql"])[3..], ["-- Not loaded: 5\t<damaged>", "\\."]);
}

#[test]
fn an_impossible_value_is_never_printed() {
    let fixture = values();
    // Each is the table, a row, a place after its first column, what to put there, and what is then lost.
    let edits: [(&str, usize, u64, &[u8], Value); 8] = [
        ("t_bool", 1, 1, &[7], json!(["v"])),
        ("t_text", 2, 3, &[0xFF], json!(["v"])),
        ("t_numeric", 5, 4, &[0xFF, 0x7F], json!(["v"])),
        ("t_date", 1, 4, &[0, 0, 0, 0x90], json!(["v"])),
        ("t_enum", 1, 4, &[1, 0, 0, 0], json!(["v"])),
        ("t_jsonb", 2, 2, &[0xFF, 0xFF, 0xFF, 0x4F], json!(["v"])),
        ("t_int4", 1, 9, &[0xFF, 0xFF, 0xFF, 0x7F], json!(["vs"])),
        ("t_varchar", 2, 1, &[0xFF], json!(["v", "vs"])),
    ];
    for (table, lp, offset, bytes, unread) in edits {
        let mut sound = fixture.rows(&[table]).ok().records("row");
        overwrite(&fixture.path_of(table), data_offset(&fixture, table, lp) + offset, bytes);
        let damaged = fixture.rows(&[table]).exits(1);
        let (mut rows, finding) = (damaged.records("row"), damaged.record("finding"));
        assert_eq!(
            (&rows.remove(lp - 1)["unread"], number(&finding["lp"])),
            (&unread, lp as u64),
            "{table}"
        );
        sound.remove(lp - 1);
        assert!(rows == sound, "{table}");
    }
}

#[test]
fn a_claimed_size_is_not_believed() {
    let fixture = values();
    // The raw length of a value compressed in its tuple, and both lengths in a TOAST pointer.
    overwrite(
        &fixture.path_of("toasted"),
        data_offset(&fixture, "toasted", 1) + 8,
        &[0xFF, 0xFF, 0xFF, 0x3F],
    );
    overwrite(
        &fixture.path_of("toasted"),
        data_offset(&fixture, "toasted", 2) + 6,
        &[0xFF, 0xFF, 0xFF, 0x3F, 0xF0, 0xFF, 0xFF, 0x3F],
    );
    assert_eq!(
        fixture.rows(&["toasted"]).exits(1).finding_codes(),
        ["value_invalid", "toast_chunk_missing"]
    );
}

#[test]
fn the_rows_of_a_ruined_page_are_saved() {
    for table in ["at_once", "partial", "churn"] {
        let fixture = Fixture::unpack("recovery-16");
        let read = |options: &[&str]| {
            let rows = fixture.rows(
                &[&[table][..], options, if table == "at_once" { &["--deleted"] } else { &[] }]
                    .concat(),
            );
            let mut values: Vec<_> =
                column(&rows.records("row"), "values").iter().map(Value::to_string).collect();
            values.sort();
            (rows.code, values)
        };
        let ((_, sound), path) = (read(&[]), fixture.path_of(table));
        let blocks = path.metadata().unwrap().len() / BLOCK;
        let lowers: Vec<_> = fixture
            .json(&["page", table])
            .records("page")
            .iter()
            .map(|page| number(&page["header"]["lower"]))
            .collect();
        (0..blocks).for_each(|block| overwrite(&path, block * BLOCK, &[0xAB; 24]));
        assert!(read(&[]) == (Some(1), sound.clone()) && read(&["--carve"]).1 == sound, "{table}");

        // Without line pointers too.
        (0..blocks).zip(lowers).for_each(|(block, lower)| {
            overwrite(&path, block * BLOCK, &vec![0xAB; lower as usize])
        });
        assert!(read(&[]).1.is_empty());
        let carved = read(&["--carve"]).1;
        let (lacking, extra) = (
            sound.iter().filter(|row| !carved.contains(row)).count(),
            carved.iter().filter(|row| !sound.contains(row)).count(),
        );
        assert_eq!((lacking, extra, carved.len()), (0, 0, sound.len()), "{table}");
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn random_damage_to_any_type_ends_in_order() {
    let fixture = values();
    let relations = fixture.json(&["ls", "t_*", "toasted", "altered"]).records("relation");
    let files: Vec<_> = relations
        .iter()
        .filter(|relation| relation["am"] == "heap" && !list(&relation["files"]).is_empty())
        .map(|relation| fixture.pgdata().join(text(&relation["path"])))
        .collect();
    let originals: Vec<_> = files.iter().map(|file| fs::read(file).unwrap()).collect();
    let edits = prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 60);
    let config = ProptestConfig {
        cases: 25,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    proptest!(config, |(edits in edits)| {
        for (file, original) in files.iter().zip(&originals).filter(|(_, original)| !original.is_empty()) {
            let mut bytes = original.clone();
            edits.iter().for_each(|(place, byte)| bytes[place.index(original.len())] = *byte);
            fs::write(file, bytes).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let outcome = fixture.text(&["rows", "--all", "--carve", "-d", "lab", "-o", folder.path().to_str().unwrap()]);
        prop_assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
    });
}

#[test]
fn an_archive_that_would_be_read_again_for_each_value_is_refused() {
    let fixture = Fixture::unpack("values-12");
    let mut no_room = crate::run::command();
    no_room.env("TMPDIR", fixture.scratch("missing")).args(["rows", "toasted", "-D"]);
    let outcome = crate::run::Outcome::of(no_room.arg(crate::fixture::archive("values-12")));
    assert_eq!(outcome.exits(2).says("Unpack or decompress the archive").stdout, "");
}

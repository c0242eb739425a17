//! A relation file without its cluster.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    fixture::{BLOCK, Fixture, flip_bit, overwrite, suffixed},
    oracle::{PGSTATTUPLE, assert_same},
    run::{Outcome, find, list, pgstrata},
};

fn lone(command: &str, file: &Path, options: &[&str]) -> Outcome {
    pgstrata([command, file.to_str().unwrap(), "--json"].iter().chain(options))
}

#[test]
fn hint_bits_alone_decide_unless_the_cluster_is_named() {
    let fixture = Fixture::unpack("heap-17");
    let answers = fixture.answers("pgstattuple");
    for (name, unknown) in [("crowded", 0), ("unhinted", 370)] {
        let copy = fixture.scratch("sent by customer.bin");
        fs::copy(fixture.file_of(name), &copy).unwrap();
        let table =
            lone("bloat", &copy, &[]).ok().says("is outside a data directory").record("table");
        assert_eq!(
            json!([table["name"], table["am"], table["unknown_tuple_count"]]),
            json!([null, "heap", unknown])
        );
        assert_same(&table, find(&answers, "name", name), &["table_len", "free_space"], name);

        let table = fixture.json(&["bloat", copy.to_str().unwrap()]).ok().record("table");
        assert_same(&table, find(&answers, "name", name), &PGSTATTUPLE, name);
    }
}

#[test]
fn checksums_are_enforced_once_one_page_proves_them() {
    let fixture = Fixture::unpack("heap-17");
    let copy = fixture.scratch("16500");
    fs::copy(fixture.file_of("vacuumed"), &copy).unwrap();
    flip_bit(&copy, 2 * BLOCK - 1);
    assert_eq!(lone("page", &copy, &[]).exits(1).record("finding")["block"], 1);

    // Under another segment's name every block has another number, and no checksum fits.
    let renamed = fixture.scratch("16501.1");
    fs::copy(fixture.file_of("vacuumed"), &renamed).unwrap();
    let outcome = lone("page", &renamed, &[]).ok();
    assert_eq!(
        json!([
            outcome.records("page")[0]["block"],
            outcome.records("page")[0]["checksum_verdict"]
        ]),
        json!([131_072, "unverified"])
    );
    assert_eq!(
        json!([outcome.record("finding")["severity"], outcome.record("finding")["count"]]),
        json!(["warning", 13])
    );
}

#[test]
fn a_map_is_told_by_its_name_or_by_the_user() {
    let fixture = Fixture::unpack("heap-16");
    let expected = &fixture.json(&["page", "vacuumed", "--fork", "vm"]).record("page")["items"];
    assert!(!list(expected).is_empty());
    for (name, options) in [("16500_vm", &[][..]), ("map.bin", &["--fork", "vm"])] {
        fs::copy(suffixed(&fixture.file_of("vacuumed"), "_vm"), fixture.scratch(name)).unwrap();
        assert_eq!(
            &lone("page", &fixture.scratch(name), options).ok().record("page")["items"],
            expected
        );
    }
}

#[test]
fn other_files_are_refused() {
    let fixture = Fixture::unpack("heap-16");
    lone("page", Path::new("README.md"), &[]).exits(2).says("is not a relation file");
    lone("page", &fixture.pgdata().join("global/pg_control"), &[])
        .exits(2)
        .says("is not a relation file");
    lone("page", Path::new("no/such/file"), &[]).exits(2).says("no such file");
    lone("page", Path::new("/dev/null"), &[]).exits(2).says("not a regular file");

    let copy = fixture.scratch("16500");
    fs::copy(fixture.file_of("hot"), &copy).unwrap();
    overwrite(&copy, 16, &[0x00, 0x40, 0x04, 0x40]);
    lone("bloat", &copy, &[]).exits(2).says("a block size of 16384");
    overwrite(&copy, 16, &[0x20, 0x00, 0x20, 0x04]);
    lone("bloat", &copy, &[]).exits(2).says("big-endian");
}

#[test]
fn the_holes_of_an_empty_page_count_once() {
    let fixture = Fixture::unpack("heap-17");
    let copy = fixture.scratch("emptied");
    fs::write(&copy, &fs::read(fixture.file_of("crowded")).unwrap()[..BLOCK as usize]).unwrap();
    // No line pointer is left, but pd_upper is where it was.
    overwrite(&copy, 12, &24_u16.to_le_bytes());
    let parts = &lone("bloat", &copy, &[]).record("table")["fragmentation"];
    assert_eq!(
        json!([parts["free_contiguous"], parts["free_in_holes"], parts["free_in_empty_pages"]]),
        json!([0, 0, BLOCK - 24])
    );
}

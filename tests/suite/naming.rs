//! The ways to name a relation.

use serde_json::Value;

use crate::{
    fixture::{Fixture, MAJORS, suffixed},
    run::{Outcome, command, find, pgstrata, text},
};

fn names(outcome: Outcome) -> Vec<String> {
    outcome
        .ok()
        .records("relation")
        .iter()
        .map(|relation| text(&relation["name"]).to_owned())
        .collect()
}

#[test]
fn by_name_pattern_oid_and_path() {
    let fixture = Fixture::unpack("heap-18");
    let ls = |arguments: &[&str]| names(fixture.json(&[&["ls"], arguments].concat()));
    for spelling in [r#""Order Items""#, r#"LAB."Sales"."Order Items""#, "Order Items", "Sales.*"] {
        assert_eq!(ls(&[spelling]), ["Order Items"], "{spelling}");
    }
    assert_eq!(ls(&["PUBLIC.Hot", "hot"]), ["hot"]);
    assert_eq!(ls(&["events_new_*st"]), ["events_new_east", "events_new_west"]);

    let renamed = find(&fixture.answers("relations"), "name", "renamed").clone();
    assert_eq!(ls(&[&renamed["oid"].to_string()]), ["renamed"]);
    assert_eq!(ls(&[text(&renamed["path"])]), ["renamed"]);
    assert_eq!(
        names(
            fixture
                .json(&["ls", &renamed["filenode"].to_string()])
                .says("the number was read as a filenode")
        ),
        ["renamed"]
    );
}

#[test]
fn a_file_finds_its_cluster() {
    let fixture = Fixture::unpack("heap-13");
    for name in ["states", "events_new_west"] {
        let by_path = pgstrata(["bloat", "--json", fixture.file_of(name).to_str().unwrap()]).ok();
        assert_eq!(by_path.records("table"), fixture.json(&["bloat", name]).records("table"));
    }
    let states = fixture.file_of("states");
    let from_its_folder = Outcome::of(
        command()
            .current_dir(states.parent().unwrap())
            .args(["ls", "--json"])
            .arg(states.file_name().unwrap()),
    );
    assert_eq!(names(from_its_folder), ["states"]);

    // By its real path, a file in a tablespace has no data directory above it.
    let far = fixture.file_of("events_new_west").canonicalize().unwrap();
    assert_eq!(names(fixture.json(&["ls", far.to_str().unwrap()])), ["events_new_west"]);

    let vm = pgstrata([
        "page",
        "--json",
        suffixed(&fixture.file_of("vacuumed"), "_vm").to_str().unwrap(),
    ])
    .ok()
    .record("page");
    assert_eq!((text(&vm["name"]), text(&vm["kind"])), ("vacuumed", "vm"));
}

#[test]
fn pgdata_is_the_default_and_a_path_overrides_it() {
    let (fixture, other) = (Fixture::unpack("heap-13"), Fixture::unpack("heap-14"));
    let with_default = |argument: &std::ffi::OsStr| {
        Outcome::of(
            command().env("PGDATA", fixture.pgdata()).args(["bloat", "--json"]).arg(argument),
        )
    };
    assert_eq!(with_default("hot".as_ref()).ok().record("cluster")["version"], 13);
    assert_eq!(with_default(other.file_of("hot").as_ref()).ok().record("cluster")["version"], 14);
    fixture
        .text(&["bloat", other.file_of("hot").to_str().unwrap()])
        .exits(2)
        .says("different clusters");
}

#[test]
fn names_are_converted_from_the_databases_encoding() {
    for major in MAJORS {
        let table = Fixture::unpack(&format!("heap-{major}"))
            .json(&["bloat", "année.café"])
            .ok()
            .record("table");
        assert_eq!((text(&table["database"]), &table["tuple_count"]), ("legacy", &Value::from(10)));
    }
}

#[test]
fn a_mistyped_name_gets_suggestions_and_an_ambiguous_one_the_choices() {
    let fixture = Fixture::unpack("heap-15");
    fixture.text(&["bloat", "vacumed"]).exits(2).says("Did you mean lab.public.vacuumed?");
    fixture
        .text(&["bloat", "order_items"])
        .exits(2)
        .says(r#"Did you mean lab."Sales"."Order Items"?"#);
    fixture.text(&["bloat", "sales.hot"]).exits(2).says("lab.public.hot");
    fixture.text(&["bloat", "-d", "lap"]).exits(2).says("Did you mean lab?");
    fixture.text(&["bloat", "twin"]).exits(2).says("lab.public.twin legacy.public.twin");
    fixture.text(&["bloat", "twin", "-d", "legacy"]).ok();
    fixture.text(&["page", "events_*"]).exits(2).says("is ambiguous");
    for dead in ["misnamed", "gone", "never", "never_renamed", "unborn"] {
        fixture.text(&["ls", dead]).exits(2).says("there is no relation");
    }
}

#[test]
fn names_cannot_steer_the_terminal() {
    let fixture = Fixture::unpack("heap-16");
    for arguments in [&["ls"][..], &["bloat"], &["bloat", "red*", "--detail"], &["page", "red*"]] {
        let outcome = fixture.text(&[arguments, &["--color", "always"]].concat()).ok();
        assert!(outcome.stdout.contains(r#""red\u{1b}[31m""quote"".and\nline""#), "{arguments:?}");
        assert!(!outcome.stdout.contains("red\x1b"));
    }
    assert_eq!(names(fixture.json(&["ls", "red*"])), ["red\x1b[31m\"quote\".and\nline"]);
    assert!(
        !fixture.text(&["ls", "\x1b[2J", "--color", "always"]).exits(2).stderr.contains("\x1b[2J")
    );
}

//! Sound WAL: its records, their statistics, and the ways to choose among them.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    forks, frames, json_of, stock,
    waldump::{
        Figures, add, assert_reconciles, figures, figures_of_waldump, lsn, lsn_text,
        records_equal_waldump, type_of,
    },
};
use crate::{
    fixture::Fixture,
    run::{list, number, text},
};

/// A specimen's server went on writing after the range that it dumped.
fn dumped_range(fixture: &Fixture) -> Vec<String> {
    let server = fixture.answer("server");
    let bounds = [("--start", &server["wal_start_lsn"]), ("--end", &server["wal_end_lsn"])];
    bounds.into_iter().filter_map(|(flag, lsn)| Some(format!("{flag}={}", lsn.as_str()?))).collect()
}

#[test]
fn records_and_statistics_equal_pg_waldump() {
    for (fixture, major) in stock().chain(forks()) {
        let range = dumped_range(&fixture);
        let range: Vec<_> = range.iter().map(String::as_str).collect();
        let types = records_equal_waldump(
            &fixture.wal_records(&range),
            &fixture.answer_text("waldump.txt"),
            major,
        );
        assert!(types.len() > 25, "{types:?}");

        let stats = |by| fixture.json(&[&["wal", "stats", "--by", by], &range[..]].concat()).ok();
        let theirs = fixture.answer_text("waldump_stats.txt");
        assert_eq!(figures(&stats("record")), figures_of_waldump(&theirs, |name| name));
        assert_eq!(
            figures(&stats("rmgr")),
            figures_of_waldump(&theirs, |name| name.split('/').next().unwrap())
        );
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn every_byte_of_every_record_has_a_name() {
    for (fixture, _) in stock().chain(forks()) {
        let dump = fixture.text(&["wal", "dump", "--hex", "--rmgr", "XLOG,Transaction,Storage,Standby,MultiXact,Database,Hash,TPD,ZUndo,UndoLog,UndoAction,Zheap2"]).ok();
        assert!(dump.stdout.contains("xl_crc = ") && !dump.stdout.contains("unclaimed"));
        let mut seen = HashMap::new();
        for record in fixture.wal_records(&[]) {
            assert!(record["data"]["undecoded"].is_null(), "{record}");
            let shape =
                (type_of(&record), record["data"]["flags"].to_string(), record["fpi_length"] == 0);
            seen.entry(shape).or_insert(record);
        }
        for record in seen.values().filter(|record| {
            ["Heap", "Heap2", "Btree", "Zheap"].contains(&text(&record["resource_manager"]))
        }) {
            let shown = &fixture.wal_records(&[
                "--hex",
                "--quick",
                "--start",
                text(&record["start_lsn"]),
                "--end",
                text(&record["end_lsn"]),
            ])[0];
            let fields = list(&shown["fields"]);
            assert_eq!(
                fields.iter().map(|field| number(&field["len"])).sum::<u64>(),
                number(&record["record_length"])
            );
            assert!(fields.iter().all(|field| field["name"] != "unclaimed"), "{shown}");
        }
    }
}

#[test]
fn each_zheap_record_names_the_undo_that_it_wrote() {
    for (fixture, _) in forks() {
        let undo = fixture.json(&["undo", "dump"]).ok().records("undo_record");
        let undo: HashMap<_, _> =
            undo.iter().map(|record| (text(&record["undoptr"]), record)).collect();
        let mut compared = 0;
        for record in fixture.wal_records(&["--rmgr", "Zheap/INSERT,Zheap/DELETE,Zheap/LOCK"]) {
            let (data, block) = (&record["data"], &record["blocks"][0]);
            if let Some(undo) = data["urec_ptr"].as_str().and_then(|pointer| undo.get(pointer)) {
                let ours = [
                    &data["offnum"],
                    &data["blkprev"],
                    &data["reloid"],
                    &block["relblocknumber"],
                    &block["name"],
                ];
                assert_eq!(
                    ours,
                    ["offset", "blkprev", "oid", "block", "name"].map(|key| &undo[key]),
                    "{record}"
                );
                compared += 1;
            }
        }
        assert!(compared > 10);
    }
}

#[test]
fn every_grouping_accounts_for_the_whole_range() {
    for fixture in ["wal-12", "wal-18", "z13-mixed"].map(Fixture::unpack) {
        let records = fixture.wal_records(&[]);
        for by in ["rmgr", "record", "relation", "table", "xid"] {
            let summary = assert_reconciles(&fixture.json(&["wal", "stats", "--by", by]).ok());
            assert_eq!(
                [&summary["start_lsn"], &summary["end_lsn"]],
                [&records[0]["start_lsn"], &records.last().unwrap()["end_lsn"]]
            );
            let checkpoints =
                records.iter().filter(|record| !record["data"]["redo"].is_null()).count() as u64;
            assert_eq!(
                list(&summary["intervals"])
                    .iter()
                    .map(|interval| number(&interval["checkpoints"]))
                    .sum::<u64>(),
                checkpoints
            );
        }
        assert_reconciles(&fixture.json(&["wal", "stats", "--rmgr", "Btree"]).ok());

        let mut by_xid = Figures::new();
        for record in &records {
            let [length, images] = ["record_length", "fpi_length"].map(|key| number(&record[key]));
            add(&mut by_xid, &record["xid"].to_string(), [1, length - images, images, length]);
        }
        assert_eq!(figures(&fixture.json(&["wal", "stats", "--by", "xid"])), by_xid);
    }
}

#[test]
fn each_filter_keeps_exactly_its_records() {
    let fixture = Fixture::unpack("wal-17");
    let all = fixture.wal_records(&[]);
    let keeps = |options: &[&str], is_wanted: &dyn Fn(&Value) -> bool| {
        let wanted: Vec<_> = all.iter().filter(|record| is_wanted(record)).cloned().collect();
        assert!(!wanted.is_empty() && wanted.len() < all.len(), "{options:?}");
        assert_eq!(frames(&fixture.wal_records(options)), frames(&wanted), "{options:?}");
    };
    let has_block =
        |record: &Value, test: &dyn Fn(&Value) -> bool| list(&record["blocks"]).iter().any(test);
    let (start, end) = (lsn(&all[700]["start_lsn"]), lsn(&all[3000]["end_lsn"]));
    keeps(&["--start", &lsn_text(start), "--end", &lsn_text(end)], &|record| {
        (start..end).contains(&lsn(&record["start_lsn"]))
    });
    keeps(&["--start", &lsn_text(start + 1), "--end", &lsn_text(end - 8)], &|record| {
        lsn(&record["start_lsn"]) > start && lsn(&record["end_lsn"]) < end
    });
    keeps(&["-n", "701"], &|record| lsn(&record["start_lsn"]) <= start);
    keeps(&["--xid", &all[700]["xid"].to_string()], &|record| record["xid"] == all[700]["xid"]);
    keeps(&["--rmgr", "btree,Heap/insert"], &|record| {
        record["resource_manager"] == "Btree" || type_of(record).starts_with("Heap/INSERT")
    });
    keeps(&["--relation", "accounts", "-b", "1-2", "--fork", "main"], &|record| {
        has_block(record, &|block| {
            block["name"] == "accounts"
                && block["relforknumber"] == 0
                && (1..=2).contains(&number(&block["relblocknumber"]))
        })
    });
    keeps(&["--relation", "parted"], &|record| {
        has_block(record, &|block| {
            ["parted_low", "parted_high"].iter().any(|name| block["name"] == *name)
        })
    });
    keeps(&["--fullpage", "-d", "lab"], &|record| {
        has_block(record, &|block| block["database"] == "lab" && block["block_fpi_length"] != 0)
    });

    let commits: Vec<_> =
        all.iter().filter(|record| record["data"]["xact_time"].is_string()).collect();
    let [before, since, until] = [commits[9], commits[10], commits[20]];
    let times = [since, until].map(|commit| text(&commit["data"]["xact_time"]));
    keeps(&["--since", times[0], "--until", times[1]], &|record| {
        (lsn(&before["end_lsn"])..lsn(&until["end_lsn"])).contains(&lsn(&record["start_lsn"]))
    });

    fixture.text(&["wal", "dump", "--xid", "5"]).ok().says("no record matches");
    fixture
        .text(&["wal", "dump", "--rmgr", "Heap/UPSERT"])
        .exits(2)
        .says("Choose among DELETE, HEAP_CONFIRM");
    fixture
        .text(&["wal", "dump", "--relation", "nothing"])
        .exits(2)
        .says("there is no relation nothing");
    fixture.text(&["wal", "dump", "--start", "5/0"]).exits(2).says("is outside this WAL");
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let fixture = Fixture::unpack("z13-mixed");
    for arguments in [&["wal", "dump"][..], &["wal", "stats"], &["wal", "stats", "--by", "xid"]] {
        let [one, many] =
            ["1", "7"].map(|jobs| fixture.json(&[arguments, &["-j", jobs]].concat()).ok().stdout);
        assert!(one == many, "{arguments:?}");
    }
}

#[test]
fn an_image_opens_as_the_page_that_it_was() {
    let fixture = Fixture::unpack("wal-18");
    let folder = fixture.scratch("new/images");
    let save = || {
        fixture
            .json(&[
                "wal",
                "images",
                "--relation",
                "squeezed",
                "--output",
                folder.to_str().unwrap(),
            ])
            .ok()
    };
    let images = save().records("wal_image");
    assert_eq!(
        images.iter().map(|image| text(&image["compression"])).collect::<Vec<_>>(),
        ["pglz", "lz4", "zstd"]
    );
    assert_eq!(save().records("wal_image"), images, "a second run finds its files");
    // The last one is of the last change to the page.
    let columns = |page: Value| {
        list(&page["items"])
            .iter()
            .map(|item| ["lp_off", "t_xmin", "t_xmax", "t_data"].map(|key| item[key].clone()))
            .collect::<Vec<_>>()
    };
    let image = json_of(&["page"], &[text(&images[2]["path"]).into()]).ok().record("page");
    assert_eq!(columns(image), columns(fixture.json(&["page", "squeezed"]).record("page")));

    for image in fixture
        .json(&[
            "wal",
            "images",
            "--relation",
            "*s_pkey",
            "--relation",
            "accounts",
            "-o",
            folder.to_str().unwrap(),
        ])
        .ok()
        .records("wal_image")
    {
        let page = json_of(&["page"], &[text(&image["path"]).into()]).ok().record("page");
        assert_eq!([&page["block"], &page["fork"]], [&image["block"], &image["fork"]]);
    }
}

#[test]
fn images_are_never_saved_in_what_is_inspected() {
    let fixture = Fixture::unpack("wal-12");
    let (archive, _) = fixture.archive_wal();
    std::os::unix::fs::symlink(fixture.pgdata(), fixture.scratch("link")).unwrap();
    for folder in
        ["wal-12/pgdata/images", "link/base/images", "absent/../wal-12/pgdata", "archive/images"]
            .map(|path| fixture.scratch(path))
    {
        fixture
            .text(&["wal", "images", archive.to_str().unwrap(), "-o", folder.to_str().unwrap()])
            .exits(2)
            .says("which pgstrata only reads");
        assert!(!folder.exists());
    }
}

//! The comparisons with pg_waldump, run on the fixtures and on live servers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::descriptions::assert_agrees;
use crate::run::{Outcome, list, number, text};

const FORKS: [&str; 4] = ["", " fork fsm", " fork vm", " fork init"];

pub fn lsn(value: &Value) -> u64 {
    let (high, low) = text(value).split_once('/').unwrap();
    u64::from_str_radix(high, 16).unwrap() << 32 | u64::from_str_radix(low, 16).unwrap()
}

pub fn lsn_text(lsn: u64) -> String {
    format!("{:X}/{:X}", lsn >> 32, lsn as u32)
}

pub fn type_of(record: &Value) -> String {
    format!("{}/{}", text(&record["resource_manager"]), text(&record["record_type"]))
}

/// The forks have no name for a TPD page's release that also changed the metapage.
fn corrected(waldump: &str) -> String {
    waldump.replace("UNKNOWN (c0)", "TPD FREE PAGE")
}

/// Each record's frame must print as pg_waldump's line, and its fields agree with the description.
/// Gives the types that were met.
pub fn records_equal_waldump(records: &[Value], waldump: &str, major: u32) -> BTreeSet<String> {
    let waldump = corrected(waldump);
    let lines: Vec<_> = waldump.lines().filter(|line| line.starts_with("rmgr: ")).collect();
    assert!(!lines.is_empty());
    for (record, line) in records.iter().zip(&lines) {
        let [start, previous] = ["start_lsn", "prev_lsn"]
            .map(|key| lsn(&record[key]))
            .map(|lsn| format!("{:X}/{:08X}", lsn >> 32, lsn as u32));
        let length = number(&record["record_length"]);
        let frame = format!(
            "rmgr: {:11} len (rec/tot): {:6}/{length:6}, tx: {:10}, lsn: {start}, prev {previous}, desc: {} ",
            text(&record["resource_manager"]),
            length - number(&record["fpi_length"]),
            number(&record["xid"]),
            text(&record["record_type"]),
        );
        let blocks: String = list(&record["blocks"]).iter().map(block_reference).collect();
        let description = line.strip_prefix(&frame).and_then(|rest| rest.strip_suffix(&blocks));
        let description = description.filter(|description| !description.contains("blkref"));
        assert_agrees(
            record,
            description.unwrap_or_else(|| panic!("{line}\n{frame}...{blocks}")),
            major,
        );
    }
    assert_eq!(records.len(), lines.len());
    records.iter().map(type_of).collect()
}

fn block_reference(block: &Value) -> String {
    let image = match list(&block["block_fpi_info"]) {
        _ if block["block_fpi_length"] == 0 => "",
        flags if flags.contains(&"APPLY".into()) => " FPW",
        _ => " FPW for WAL verification",
    };
    let [id, tablespace, database, file, block_number] =
        ["block_id", "reltablespace", "reldatabase", "relfilenode", "relblocknumber"]
            .map(|key| &block[key]);
    let fork = FORKS[number(&block["relforknumber"]) as usize];
    format!(", blkref #{id}: rel {tablespace}/{database}/{file}{fork} blk {block_number}{image}")
}

/// The count, and the sizes of records, of images and of both, by name.
pub type Figures = BTreeMap<String, [u64; 4]>;

pub fn figures(stats: &Outcome) -> Figures {
    let of_group = |group: Value| {
        (
            text(&group["name"]).into(),
            ["count", "record_size", "fpi_size", "combined_size"].map(|key| number(&group[key])),
        )
    };
    stats.records("wal_group").into_iter().map(of_group).collect()
}

pub fn add(figures: &mut Figures, name: &str, more: [u64; 4]) {
    figures
        .entry(name.into())
        .or_default()
        .iter_mut()
        .zip(more)
        .for_each(|(sum, part)| *sum += part);
}

/// Older versions give commits with and without `xinfo` a line each.
pub fn figures_of_waldump(stats: &str, name_of: impl Fn(&str) -> &str) -> Figures {
    let mut figures = Figures::new();
    for line in corrected(stats).lines().filter(|line| line.contains('/') && line.ends_with(')')) {
        let columns: Vec<_> = line
            .split_inclusive(')')
            .map(|column| column.rsplit_once(" (").unwrap().0.trim())
            .collect();
        let (name, count) = columns[0].rsplit_once(' ').unwrap();
        add(
            &mut figures,
            name_of(name.trim()),
            [count, columns[1], columns[2], columns[3]].map(|number| number.parse().unwrap()),
        );
    }
    assert!(!figures.is_empty());
    figures
}

/// Every byte between the first record and the end of the last is in exactly one of the sizes.
#[track_caller]
pub fn assert_reconciles(stats: &Outcome) -> Value {
    let summary = stats.record("wal_summary");
    let parts = [
        "record_size",
        "fpi_size",
        "filtered_size",
        "page_header_size",
        "padding_size",
        "skipped_size",
        "lost_size",
    ];
    let size = lsn(&summary["end_lsn"]) - lsn(&summary["start_lsn"]);
    assert_eq!(
        (parts.map(|key| number(&summary[key])).iter().sum::<u64>(), number(&summary["size"])),
        (size, size),
        "{summary}"
    );
    let sum = |records: &[Value], key: &str| {
        records.iter().map(|record| number(&record[key])).sum::<u64>()
    };
    let groups = stats.records("wal_group");
    for key in ["record_size", "fpi_size"] {
        assert_eq!(
            [sum(&groups, key), sum(list(&summary["intervals"]), key)],
            [number(&summary[key]); 2],
            "{key}"
        );
    }
    assert!(groups.is_sorted_by_key(|group| std::cmp::Reverse(number(&group["combined_size"]))));
    summary
}

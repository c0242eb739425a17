//! Damage to whole files and whole pages.

use std::fs;

use serde_json::json;

use super::editable_cluster::{EditableCluster, PAGE, PD_LOWER, put16, put32};
use crate::fixture::suffixed;

pub fn relation_files(cluster: &EditableCluster) {
    let plain = cluster.file("plain");
    cluster
        .edit_file(&plain, |bytes| bytes.truncate(5 * PAGE + 100))
        .shows("partial_block", json!({"name": "plain", "block": 5}));
    cluster
        .edit_file(&plain, |bytes| bytes.truncate(5 * PAGE))
        .shows("page_lost", json!({"name": "plain", "block": 5}));
    cluster.edit_file(&plain, Vec::clear).shows("page_lost", json!({"name": "plain", "block": 0}));

    let second = suffixed(&cluster.file("bare"), ".1");
    fs::copy(cluster.file("bare"), &second).unwrap();
    cluster.shows("segment_short", json!({"name": "bare"}));
    fs::remove_file(second).unwrap();

    for index in ["wide_key", "hashed_id"] {
        for kept in [0, 8] {
            cluster
                .edit_file(&cluster.file(index), |bytes| bytes.truncate(kept * PAGE))
                .shows("index_page_lost", json!({"name": index, "block": kept}));
        }
    }
}

pub fn small_files(cluster: &EditableCluster) {
    let only_file_in = |folder: &str| {
        fs::read_dir(cluster.pgdata.join(folder)).unwrap().next().unwrap().unwrap().path()
    };
    let cases = [
        (cluster.pgdata.join("global/pg_control"), 200, "control_damaged"),
        (cluster.pgdata.join("global/pg_filenode.map"), 480, "filenode_map_damaged"),
        (only_file_in("pg_twophase"), 100, "twophase_damaged"),
        (cluster.pgdata.join("pg_replslot/standby/state"), 100, "slot_state_damaged"),
        (cluster.pgdata.join("pg_logical/replorigin_checkpoint"), 14, "origin_state_damaged"),
    ];
    for (path, offset, code) in cases {
        cluster.edit_file(&path, |bytes| bytes[offset] ^= 1).shows(code, json!({"path": path}));
    }
    let xact = cluster.pgdata.join("pg_xact/0000");
    cluster.edit_file(&xact, Vec::clear).shows("segment_short", json!({"path": xact}));
}

pub fn pages(cluster: &EditableCluster) {
    let place = |name, block| json!({"name": name, "block": block});
    cluster
        .edit_page("plain", 2, |page| put16(page, PD_LOWER, 9000))
        .shows("page_header_invalid", place("plain", 2));
    cluster
        .edit_page("plain", 2, |page| put32(page, 0, 7))
        .shows("lsn_in_future", json!({"name": "plain", "block": 2, "message": "pd_lsn is 7/"}));
    cluster
        .edit_file(&cluster.file("plain"), |bytes| {
            bytes.copy_within(PAGE / 2..PAGE, 2 * PAGE + PAGE / 2)
        })
        .shows("page_torn", place("plain", 2));

    // An index tells the first from a page that was never used, and the visibility map the second.
    for table in ["plain", "bare"] {
        cluster.edit_page(table, 2, |page| page.fill(0)).shows("page_lost", place(table, 2));
    }
    let foreign = fs::read(cluster.file("frozen_pkey")).unwrap();
    for name in ["plain", "hashed_id", "hashed_brin"] {
        cluster
            .edit_page(name, 2, |page| page.copy_from_slice(&foreign[PAGE..2 * PAGE]))
            .shows("page_kind_wrong", place(name, 2));
    }
    cluster
        .edit_file(&suffixed(&cluster.file("plain"), "_fsm"), |bytes| put16(bytes, PD_LOWER, 9000))
        .shows("map_page_damaged", place("plain", 0));
}

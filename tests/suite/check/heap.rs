//! Damage to the items of heap pages.

use serde_json::{Value, json};

use super::editable_cluster::{
    EditableCluster, PD_FLAGS, get16, get32, pointer_at, put16, put32, set_pointer, toggle16,
};
use crate::fixture::suffixed;

const T_XMIN: usize = 0;
const T_XMAX: usize = 4;
const T_INFOMASK2: usize = 18;
const T_INFOMASK: usize = 20;
const T_HOFF: usize = 22;
const SECOND_COLUMN: usize = 28;

const HEAP_HASEXTERNAL: u16 = 0x0004;
const HEAP_XMIN_FROZEN: u16 = 0x0300;
const HEAP_XMAX_COMMITTED: u16 = 0x0400;
const HEAP_XMAX_INVALID: u16 = 0x0800;
const HEAP_HOT_UPDATED: u16 = 0x4000;
const HEAP_ONLY_TUPLE: u16 = 0x8000;

const UNUSED: u32 = 0;
const NORMAL: u32 = 1;
const REDIRECT: u32 = 2;
const DEAD: u32 = 3;

fn place(name: &str, block: usize, lp: usize) -> Value {
    json!({"name": name, "block": block, "lp": lp})
}

pub fn items(cluster: &EditableCluster) {
    for pointer in [
        (8184, NORMAL, 40),
        (4001, NORMAL, 40),
        (16, NORMAL, 40),
        (4000, NORMAL, 8),
        (4000, DEAD, 40),
    ] {
        cluster
            .edit_page("plain", 1, |page| set_pointer(page, 3, pointer))
            .shows("line_pointer_invalid", place("plain", 1, 3));
    }
    cluster
        .edit_page("plain", 1, |page| put32(page, pointer_at(3), get32(page, pointer_at(9))))
        .shows("items_overlap", place("plain", 1, 3));

    let tuple = |edit: fn(&mut [u8]), code| {
        cluster.edit_item("plain", (1, 3), edit).shows(code, place("plain", 1, 3))
    };
    tuple(|tuple| tuple[T_HOFF] = 32, "tuple_header_invalid");
    tuple(|tuple| toggle16(tuple, T_INFOMASK2, HEAP_ONLY_TUPLE), "tuple_flags_invalid");
    tuple(|tuple| put16(tuple, T_INFOMASK2, 3), "row_malformed");
    tuple(|tuple| tuple[SECOND_COLUMN] -= 4, "row_malformed");
    cluster
        .edit_item("plain", (1, 3), |tuple| tuple[SECOND_COLUMN] = 0xFF)
        .shows("row_malformed", json!({"name": "plain", "lp": 3, "attnum": 2}));
    cluster
        .edit_item("chained", (0, 5), |tuple| toggle16(tuple, T_INFOMASK, HEAP_XMAX_COMMITTED))
        .shows("tuple_flags_invalid", place("chained", 0, 5));
}

pub fn transaction_ids(cluster: &EditableCluster) {
    for (xid, message) in [
        (90_000, "t_xmin is 90000, but must be older than the cluster's next xid"),
        (5, "t_xmin is 5, which is older than the table's relfrozenxid"),
    ] {
        cluster
            .edit_item("plain", (1, 3), |tuple| put32(tuple, T_XMIN, xid))
            .shows("xid_out_of_range", json!({"name": "plain", "lp": 3, "message": message}));
    }
    cluster
        .edit_item("plain", (1, 3), |tuple| {
            put32(tuple, T_XMAX, 90_000);
            toggle16(tuple, T_INFOMASK, HEAP_XMAX_INVALID);
        })
        .shows("xid_out_of_range", place("plain", 1, 3));
    for multixact in [u32::MAX, 500] {
        cluster
            .edit_item("chained", (0, 5), |tuple| put32(tuple, T_XMAX, multixact))
            .shows("multixact_out_of_range", place("chained", 0, 5));
    }
}

pub fn chains(cluster: &EditableCluster) {
    let broken = |lp| cluster.shows("update_chain_broken", place("chained", 0, lp));
    // To itself, to a tuple that is not heap-only, and past the end.
    for target in [1, 6, 200] {
        cluster.edit_page("chained", 0, |page| set_pointer(page, 1, (target, REDIRECT, 0)));
        broken(1);
    }
    cluster.edit_page("chained", 0, |page| put32(page, pointer_at(2), get32(page, pointer_at(1))));
    broken(2);
    cluster.edit_page("chained", 0, |page| set_pointer(page, 1, (0, DEAD, 0)));
    broken(9);
    cluster.edit_item("chained", (0, 3), |tuple| toggle16(tuple, T_INFOMASK2, HEAP_HOT_UPDATED));
    broken(3);
    cluster.edit_item("chained", (0, 11), |tuple| toggle16(tuple, T_INFOMASK2, HEAP_ONLY_TUPLE));
    broken(3);
}

pub fn toast_and_visibility(cluster: &EditableCluster) {
    let (toast, value) =
        (&cluster.toast_of("documents"), json!({"name": "documents", "attnum": 2}));
    let (raw_size, value_id, toast_oid) =
        (SECOND_COLUMN + 2, SECOND_COLUMN + 10, SECOND_COLUMN + 14);
    let pointer = |offset, wrong, code| {
        cluster
            .edit_item("documents", (0, 2), |tuple| put32(tuple, offset, wrong))
            .shows(code, value.clone())
    };
    pointer(value_id, 7, "toast_chunk_missing");
    pointer(toast_oid, 7, "value_invalid");
    pointer(raw_size, 7, "value_invalid");
    cluster
        .edit_item("documents", (0, 2), |tuple| toggle16(tuple, T_INFOMASK, HEAP_HASEXTERNAL))
        .shows("tuple_flags_invalid", value.clone());
    cluster
        .edit_page(toast, 0, |page| set_pointer(page, 2, (0, DEAD, 0)))
        .shows("toast_chunk_missing", value.clone());
    cluster
        .edit_item("documents", (0, 2), |tuple| {
            put32(tuple, raw_size, get32(tuple, raw_size) - 1);
            put32(tuple, raw_size + 4, get32(tuple, raw_size + 4) - 1);
        })
        .shows("toast_chunk_invalid", value.clone());
    cluster.edit_page(toast, 1, |page| page.fill(0));
    cluster
        .check()
        .says("lab.public.documents has lost 1 value because its TOAST table is damaged")
        .says("The first is in row (0,2)");
    cluster.shows("page_lost", json!({"name": toast, "block": 1}));

    let wrong = |expected| cluster.shows("visibility_map_wrong", expected);
    cluster.edit_page("frozen", 1, |page| put16(page, PD_FLAGS, get16(page, PD_FLAGS) & !4));
    wrong(json!({"name": "frozen", "block": 1}));
    cluster.edit_page("bare", 1, |page| set_pointer(page, 3, (0, DEAD, 0)));
    wrong(place("bare", 1, 3));
    cluster.edit_file(&suffixed(&cluster.file("frozen"), "_vm"), |map| map[24] ^= 0b0100);
    wrong(json!({"name": "frozen", "block": 1}));
    let recent = std::fs::read(cluster.file("plain"))
        .map(|mut bytes| get32(super::editable_cluster::item(&mut bytes, 1), T_XMIN));
    cluster.edit_item("frozen", (1, 3), |tuple| {
        put32(tuple, T_XMIN, recent.unwrap());
        toggle16(tuple, T_INFOMASK, HEAP_XMIN_FROZEN);
    });
    wrong(place("frozen", 1, 3));

    cluster
        .edit_page("plain", 1, |page| set_pointer(page, 3, (0, UNUSED, 0)))
        .shows("index_entry_dangling", json!({"name": "plain_pkey", "count": 1}));
}

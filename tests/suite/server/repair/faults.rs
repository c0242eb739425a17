//! Each kind of fault that `repair` mends, in several forms.

use std::fs;

use super::{
    Case,
    Help::*,
    Loss::*,
    patient::{Injured, Stop::*, remove},
};
use crate::{
    check::editable_cluster::PAGE,
    fixture::{suffixed, truncate},
    support::{control::Counter, wal::segments},
};

const CONTROL: &str = "global/pg_control";
const XACT: &str = "pg_xact/0000";

fn cut(cluster: &Injured, name: &str, len: usize) {
    truncate(&cluster.path(name), len as u64);
}

fn spoil_header(cluster: &Injured) {
    cluster.write("customers", 3, 0, &[0xAB; 20]);
}

/// The old versions on this page have successors on a later page.
fn use_stale_page(cluster: &Injured) {
    let old =
        fs::read(cluster.patient.backup.pgdata().join(&cluster.patient.files["orders"])).unwrap();
    cluster.write("orders", 1, 0, &old[PAGE..][..PAGE]);
}

fn abort_last_commits(cluster: &Injured) {
    let end = fs::read(cluster.path(XACT)).unwrap().iter().rposition(|&byte| byte != 0).unwrap();
    cluster.write(XACT, 0, end - 1, &[0xAA; 2]);
}

fn lose_wal(cluster: &Injured) {
    cluster.empty("pg_wal");
}

fn spoil_checkpoint(cluster: &Injured) {
    let lsn = fs::read(cluster.path(CONTROL)).unwrap()[32..40]
        .try_into()
        .map(u64::from_le_bytes)
        .unwrap();
    let name = format!("00000001{:016X}", lsn >> 20);
    assert!(segments(&cluster.path("pg_wal")).contains(&name));
    cluster.write(&format!("pg_wal/{name}"), 0, lsn as usize % (1 << 20), &[0xAB; 8]);
}

pub fn keep_only_base(cluster: &Injured) {
    let entries = fs::read_dir(cluster.server.pgdata()).unwrap().map(|entry| entry.unwrap().path());
    let is_kept = |path: &std::path::PathBuf| path.ends_with("base") || path.ends_with("pg_tblspc");
    entries.filter(|path| !is_kept(path)).for_each(|path| remove(&path));
}

#[rustfmt::skip]
pub const PAGES: &[Case] = &[
    Case("a zeroed page, with its image in the WAL", Shutdown, |c| c.zero("customers", 3), &[Archive], Nothing, "restore_page"),
    Case("a zeroed page, and nothing else", Shutdown, |c| c.zero("customers", 3), &[], Counted, "empty_page"),
    Case("a bad header", Shutdown, spoil_header, &[], Counted, "salvage_page"),
    Case("a page from a backup, rolled forward", Shutdown, |c| c.zero("unindexed", 2), &[Backup, RecentWal], Nothing, "restore_page"),
    Case("a page from an old backup", Shutdown, |c| c.zero("customers", 3), &[Backup], Uncounted, "use_older_page"),
    Case("a missing file in a tablespace", Crash, |c| c.remove("orders"), &[Backup, RecentWal], Nothing, "restore_page"),
    Case("a missing file, and nothing else", Shutdown, |c| c.remove("orders"), &[], Counted, "empty_page"),
    Case("a file that ends inside a page", Shutdown, |c| cut(c, "customers", 9 * PAGE + 100), &[], Counted, "empty_page"),
    Case("a page from a standby", Shutdown, |c| c.zero("orders", 1), &[Twin], Nothing, "restore_page"),
    Case("a zeroed page without an index", Crash, |c| c.zero("unindexed", 2), &[], Uncounted, "empty_page"),
    Case("a zeroed page of pg_class", Shutdown, |c| c.zero("pg_class", 0), &[Backup, RecentWal], Nothing, "restore_page"),
    Case("the first page of pg_class, and nothing else", Shutdown, |c| c.zero("pg_class", 0), &[], Counted, "add_catalog_row"),
    Case("all of pg_class, and nothing else", Shutdown, |c| c.remove("pg_class"), &[], Counted, "add_catalog_row"),
    Case("built-in rows of three catalogs", Shutdown, |c| { c.zero("pg_proc", 0); c.zero("pg_attribute", 4); c.zero("pg_operator", 0) }, &[], Counted, "copy_catalog"),
    Case("a lost database", Shutdown, |c| remove(&c.beside("shop.items", "")), &[Backup, RecentWal], Nothing, "restore_page"),
    Case("a stale page, with its image in the WAL", Shutdown, use_stale_page, &[Archive], Nothing, "restore_page"),
    Case("a stale page, and nothing else", Shutdown, use_stale_page, &[], Uncounted, "invalidate_index"),
    Case("a zeroed sequence", Shutdown, |c| c.zero("customers_id_seq", 0), &[], Counted, "empty_page"),
];

#[rustfmt::skip]
pub const CONTROL_AND_WAL: &[Case] = &[
    Case("no pg_control after a crash", Crash, |c| c.remove(CONTROL), &[], Nothing, "write_control"),
    Case("a bad pg_control", Shutdown, |c| c.write(CONTROL, 0, 60, &[0xAB; 30]), &[], Nothing, "write_control"),
    Case("a bad shutdown checkpoint", Shutdown, spoil_checkpoint, &[], Nothing, "start_wal"),
    Case("a bad checkpoint after a crash", Crash, spoil_checkpoint, &[], Nothing, "replay_wal"),
    Case("no WAL after a shutdown", Shutdown, lose_wal, &[], Nothing, "start_wal"),
    Case("no WAL after a crash", Crash, lose_wal, &[], Uncounted, "start_wal"),
    Case("neither pg_control nor WAL", Shutdown, |c| { lose_wal(c); c.zero(CONTROL, 0) }, &[], Uncounted, "write_control"),
];

#[rustfmt::skip]
pub const COUNTERS: &[Case] = &[
    Case("a low xid", Shutdown, |c| c.server.set_counters(&[(Counter::NextXid, 400)]), &[], Nothing, "raise_counter"),
    Case("pg_resetwal after a crash", Shutdown, |c| { c.empty("pg_stat"); c.server.set_counters(&[(Counter::NextXid, 400)]) }, &[], Uncounted, "start_wal"),
    Case("a low multixact and OID", Shutdown, |c| c.server.set_counters(&[(Counter::Multixact, 1), (Counter::NextMultiOffset, 1), (Counter::NextOid, 16384)]), &[], Nothing, "raise_counter"),
];

#[rustfmt::skip]
pub const OUTCOMES: &[Case] = &[
    Case("no pg_xact, but the WAL", Shutdown, |c| c.remove(XACT), &[Archive], Nothing, "settle_transactions"),
    Case("a zeroed pg_xact, and a backup", Crash, |c| c.zero(XACT, 0), &[Backup, RecentWal], Nothing, "settle_transactions"),
    Case("no pg_xact, and nothing else", Shutdown, |c| c.remove("pg_xact"), &[], Uncounted, "assume_committed"),
    Case("a zeroed pg_xact, and nothing else", Shutdown, |c| c.zero(XACT, 0), &[], Uncounted, "assume_committed"),
    Case("no pg_multixact, but the WAL", Shutdown, |c| c.remove("pg_multixact"), &[Archive], Nothing, "replace_multixacts"),
    Case("commits that pg_xact calls aborted", Shutdown, abort_last_commits, &[Archive], Nothing, "settle_transactions"),
    Case("garbage in the offsets", Shutdown, |c| c.write("pg_multixact/offsets/0000", 0, 0, &[0xAB; PAGE]), &[], Nothing, "replace_multixacts"),
    Case("zeroed offsets", Shutdown, |c| c.zero("pg_multixact/offsets/0000", 0), &[], Nothing, "replace_multixacts"),
    Case("no members", Shutdown, |c| c.empty("pg_multixact/members"), &[], Nothing, "replace_multixacts"),
];

#[rustfmt::skip]
pub const SMALL_FILES: &[Case] = &[
    Case("no empty folders", Crash, |c| ["pg_notify", "pg_twophase", "pg_logical", "pg_replslot", "pg_subtrans", "pg_stat"].into_iter().for_each(|name| c.remove(name)), &[], Nothing, "make_file"),
    Case("no PG_VERSION", Shutdown, |c| { c.remove("PG_VERSION"); remove(&c.beside("customers", "PG_VERSION")) }, &[], Nothing, "make_file"),
    Case("no map of a rewritten pg_class", Shutdown, |c| remove(&c.beside("shop.items", "pg_filenode.map")), &[], Nothing, "make_file"),
    Case("a zeroed shared map", Crash, |c| c.write("global/pg_filenode.map", 0, 0, &[0; 512]), &[], Nothing, "make_file"),
    Case("no configuration", Shutdown, |c| ["postgresql.conf", "pg_hba.conf", "pg_ident.conf"].into_iter().for_each(|name| c.remove(name)), &[], Nothing, "make_file"),
];

#[rustfmt::skip]
pub const SHARED_CATALOGS: &[Case] = &[
    Case("only base", Shutdown, keep_only_base, &[Initdb], Uncounted, "add_catalog_row"),
    Case("no global, and a new cluster", Crash, |c| c.remove("global"), &[Initdb], Uncounted, "add_catalog_row"),
    Case("no global, and a backup", Shutdown, |c| c.remove("global"), &[Backup, RecentWal], Nothing, "restore_page"),
    Case("a zeroed pg_database", Shutdown, |c| c.zero("pg_database", 0), &[Initdb], Counted, "add_catalog_row"),
    Case("a zeroed pg_authid", Shutdown, |c| c.zero("pg_authid", 0), &[Initdb], Counted, "add_catalog_row"),
];

#[rustfmt::skip]
pub const INDEXES: &[Case] = &[
    Case("a zeroed page of a primary key", Shutdown, |c| c.zero("customers_pkey", 2), &[], Nothing, "invalidate_index"),
    Case("a missing GIN index", Crash, |c| c.remove("orders_tags"), &[], Nothing, "invalidate_index"),
    Case("a missing index of pg_class", Shutdown, |c| c.remove("pg_class_oid_index"), &[], Nothing, "build_index"),
    Case("a zeroed index of pg_authid", Crash, |c| c.zero("pg_authid_rolname_index", 1), &[], Nothing, "build_index"),
    Case("a short index of pg_proc", Shutdown, |c| cut(c, "pg_proc_proname_args_nsp_index", 5 * PAGE), &[], Nothing, "build_index"),
];

#[rustfmt::skip]
pub const TOAST: &[Case] = &[
    Case("a zeroed TOAST page", Shutdown, |c| c.zero("documents toast", 2), &[], Counted, "replace_value"),
    Case("the TOAST table of built-in views", Shutdown, |c| c.zero("pg_rewrite toast", 0), &[], Nothing, "copy_catalog"),
    Case("a missing TOAST file", Shutdown, |c| c.remove("documents toast"), &[], Counted, "replace_value"),
];

#[rustfmt::skip]
pub const MAPS: &[Case] = &[
    Case("an old visibility map", Shutdown, |c| {
        let old = c.patient.backup.pgdata().join(c.path("customers").strip_prefix(c.server.pgdata()).unwrap());
        fs::write(suffixed(&c.path("customers"), "_vm"), fs::read(suffixed(&old, "_vm")).unwrap()).unwrap()
    }, &[], Nothing, "drop_map"),
];

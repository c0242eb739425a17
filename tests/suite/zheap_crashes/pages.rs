//! The replayed table, TPD and undo pages, against the files that a server has written. formats/zheap.md
//! explains each field that may differ.

use std::{collections::BTreeMap, fs, os::unix::fs::FileExt, path::Path};

use serde::Deserialize;

use super::saved_moments;
use crate::{
    fixture::{BLOCK, Fixture},
    run::{json_on, number, text},
    support::zheap_crash::AFTER_LAST_CHECKPOINT,
};

/// A line of `page --hex --json` or of `undo dump --hex --json`.
#[derive(Deserialize)]
struct DumpedBytes {
    #[serde(default, alias = "record_type")]
    kind: String,
    #[serde(default)]
    undoptr: String,
    #[serde(default)]
    fields: Vec<DumpedField>,
}

#[derive(Deserialize)]
struct DumpedField {
    name: String,
    offset: usize,
    bytes: String,
}

fn dump(pgdata: &Path, arguments: &[&str]) -> Vec<DumpedBytes> {
    let output = json_on(pgdata, &[arguments, &["--hex"]].concat()).ok().stdout;
    let all = output.lines().map(|line| serde_json::from_str::<DumpedBytes>(line).unwrap());
    all.filter(|one| !one.fields.is_empty()).collect()
}

/// How many pages and undo records of each kind were compared.
pub type ComparedKinds = BTreeMap<String, usize>;

/// Gets the kind of a page or an undo record, the name of a field, and our bytes and the server's.
type MayDiffer = fn(&str, &str, [&[u8]; 2]) -> bool;

fn differs_from_recovery(kind: &str, field: &str, [ours, theirs]: [&[u8]; 2]) -> bool {
    match (kind, field) {
        (
            "zheap" | "tpd",
            "pd_checksum" | "pd_prune_xid" | "padding" | "free space" | "unclaimed",
        ) => true,
        // A rollback has emptied the page, or has only reset a slot of its TPD entry.
        ("zheap", "pd_lsn") => {
            let lsn = |bytes: &[u8]| u64::from_le_bytes(bytes.try_into().unwrap()).rotate_left(32);
            lsn(theirs) < lsn(ours)
        }
        // An unused line pointer that still names the slot of its VACUUM.
        ("zheap", "ItemIdData") => {
            ours[0] & 0x7F == 3 && ours[1] < 0x80 && ours[2..] == [0; 2] && theirs == [0; 4]
        }
        // The faults of the recovery.
        ("UNDO_UPDATE", "urec_info") => ours[0] & 0x0F == theirs[0],
        ("UNDO_MULTI_INSERT", "first_lp" | "last_lp") | ("UNDO_ITEMID_UNUSED", "urec_cid") => true,
        // `zheap_xlog_delete` reads the tuple from a buffer whose scope has ended. How much of it is lost depends on the
        // compiler. The comparison with the original undo covers these fields.
        ("UNDO_DELETE", "t_infomask2" | "t_infomask" | "t_hoff" | "t_bits" | "t_data") => true,
        _ => false,
    }
}

/// What the WAL does not have, and what the server may set later.
fn differs_from_the_original(_: &str, field: &str, _: [&[u8]; 2]) -> bool {
    matches!(
        field,
        "urec_cid" | "subxact" | "speculative_token" | "padding" | "urec_next" | "urec_progress"
    )
}

impl DumpedBytes {
    fn assert_equals(
        &self,
        theirs: &[u8],
        may_differ: MayDiffer,
        place: &str,
        compared: &mut ComparedKinds,
    ) {
        for DumpedField { name, offset, bytes } in &self.fields {
            let ours = const_hex::decode(&bytes[2..]).unwrap();
            let both = [&ours[..], &theirs[*offset..][..ours.len()]];
            let is_same = both[0] == both[1] || may_differ(&self.kind, name, both);
            assert!(is_same, "{place}, {name} at byte {offset}: {both:02x?}");
        }
        *compared.entry(self.kind.clone()).or_default() += 1;
    }
}

/// The bytes of an undo log from a pointer on, without the headers of its pages.
fn stored_undo(pgdata: &Path, pointer: &str) -> Vec<u8> {
    let pointer = u64::from_str_radix(pointer, 16).unwrap();
    let (log, offset) = (pointer >> 40, pointer & ((1 << 40) - 1));
    let mut bytes = Vec::new();
    // A record lies on at most three pages.
    for start in (offset / BLOCK * BLOCK..).step_by(BLOCK as usize).take(3) {
        let name = format!("base/undo/{log:06X}.{:010X}", start >> 20 << 20);
        let mut page = [0; BLOCK as usize];
        if let Ok(file) = fs::File::open(pgdata.join(name)) {
            file.read_exact_at(&mut page, start % (1 << 20)).unwrap();
        }
        bytes.extend(&page[offset.saturating_sub(start).max(24) as usize..]);
    }
    bytes
}

pub fn assert_pages_equal_the_recovered_files(fixture: &Fixture) -> ComparedKinds {
    let (mut compared, recovered) = (ComparedKinds::new(), fixture.root().join("recovered"));
    for relation in fixture.answers("relations") {
        let path = text(&relation["path"]);
        let ours = dump(&fixture.pgdata(), &["page", &relation["oid"].to_string(), "--replayed"]);
        let file = fs::read(recovered.join(path)).unwrap();
        assert_eq!(ours.len(), file.len() / BLOCK as usize, "the length of {path}");
        for (block, (ours, theirs)) in ours.iter().zip(file.chunks(BLOCK as usize)).enumerate() {
            ours.assert_equals(
                theirs,
                differs_from_recovery,
                &format!("{path}, block {block}"),
                &mut compared,
            );
        }
    }
    for record in dump(&fixture.pgdata(), &["undo", "dump"]) {
        // The discard worker may have removed the segment since.
        let segment = format!("base/undo/{}.{}00000", &record.undoptr[..6], &record.undoptr[6..11]);
        if !recovered.join(segment).exists() {
            continue;
        }
        let theirs = stored_undo(&recovered, &record.undoptr);
        record.assert_equals(&theirs, differs_from_recovery, &record.undoptr, &mut compared);
    }
    assert_logs_equal_the_checkpoint_after_recovery(fixture);
    compared
}

/// Replays the backup to the last checkpoint, at which the running server wrote all its undo.
pub fn assert_undo_equals_the_original(fixture: &Fixture) -> ComparedKinds {
    let (mut compared, wal) = (ComparedKinds::new(), fixture.pgdata().join("pg_wal"));
    let moment = &saved_moments(fixture)[AFTER_LAST_CHECKPOINT];
    let arguments = ["undo", "dump", "--wal", wal.to_str().unwrap(), "--at", &moment.lsn];
    for record in dump(&fixture.root().join("backup"), &arguments) {
        let theirs = stored_undo(&fixture.pgdata(), &record.undoptr);
        record.assert_equals(&theirs, differs_from_the_original, &record.undoptr, &mut compared);
    }
    compared
}

fn assert_logs_equal_the_checkpoint_after_recovery(fixture: &Fixture) {
    let files = fs::read_dir(fixture.root().join("recovered/pg_undo")).unwrap();
    let file = fs::read(files.map(|file| file.unwrap().path()).max().unwrap()).unwrap();
    let (logs, theirs) =
        (fixture.json(&["undo", "logs"]).ok().records("undo_log"), file[12..].chunks_exact(56));
    assert_eq!(logs.len(), theirs.len());
    for (ours, theirs) in logs.iter().zip(theirs) {
        for (field, at) in [("insert", 16), ("end", 24), ("discard", 32), ("last_xact_start", 40)] {
            let offset = u64::from_le_bytes(*theirs[at..].first_chunk().unwrap());
            let pointer = format!("{:06X}{offset:010X}", number(&ours["log_number"]));
            // The discard worker may have run since.
            let is_discarded = field == "discard" && text(&ours[field]) < pointer.as_str();
            assert!(ours[field] == pointer || is_discarded, "{field} of {ours} is not {pointer}");
        }
    }
}

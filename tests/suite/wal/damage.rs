//! Damage to real WAL: each loss is reported with its range, and everything else is delivered.

use std::{
    fs,
    ops::Range,
    path::{Path, PathBuf},
    slice,
};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::{
    SEGMENT, frames,
    inputs::compress,
    json_of,
    waldump::{assert_reconciles, lsn, lsn_text},
};
use crate::{
    fixture::{BLOCK, Fixture, flip_bit, overwrite, truncate},
    run::{Outcome, number, text},
};

struct DamagedWal {
    fixture: Fixture,
    /// The records as they were before the damage.
    sound: Vec<Value>,
    files: Vec<PathBuf>,
}

impl DamagedWal {
    fn new(name: &str) -> Self {
        let fixture = Fixture::unpack(name);
        Self { sound: fixture.wal_records(&[]), files: fixture.segments(), fixture }
    }

    fn extent(&self, nth: usize) -> Range<u64> {
        lsn(&self.sound[nth]["start_lsn"])..lsn(&self.sound[nth]["end_lsn"])
    }

    fn first_lsn(&self) -> u64 {
        self.extent(0).start / SEGMENT * SEGMENT
    }

    fn place(&self, lsn: u64) -> (&Path, u64) {
        (&self.files[((lsn - self.first_lsn()) / SEGMENT) as usize], lsn % SEGMENT)
    }

    fn overwrite(&self, lsn: u64, bytes: &[u8]) {
        let (file, offset) = self.place(lsn);
        overwrite(file, offset, bytes);
    }

    fn flip(&self, lsn: u64) {
        let (file, offset) = self.place(lsn);
        flip_bit(file, offset);
    }

    fn dump(&self) -> Outcome {
        self.fixture.json(&["wal", "dump"])
    }

    /// Exactly the records that touch `bytes` are lost, and one finding has their range.
    #[track_caller]
    fn loses(&self, bytes: Range<u64>, code: &str) -> Value {
        let touches = |record: &Value| {
            lsn(&record["start_lsn"]) < bytes.end && bytes.start < lsn(&record["end_lsn"])
        };
        let (lost, kept): (Vec<_>, Vec<_>) = self.sound.iter().cloned().partition(touches);
        let dump = self.dump().exits(1);
        assert!(
            frames(&dump.records("record")) == frames(&kept),
            "{} kept of {}",
            dump.records("record").len(),
            kept.len()
        );
        let finding = dump.record("finding");
        assert_eq!(finding["code"], code, "{finding}");
        // A page header may lie between two records.
        assert!(
            (0..=40).contains(&(lsn(&lost[0]["start_lsn"]) - lsn(&finding["start_lsn"]))),
            "{finding}"
        );
        assert!(lsn(&finding["end_lsn"]) >= lsn(&lost.last().unwrap()["end_lsn"]), "{finding}");
        assert!(!kept.iter().any(|record| {
            (lsn(&finding["start_lsn"])..lsn(&finding["end_lsn"]))
                .contains(&lsn(&record["start_lsn"]))
        }));
        assert_reconciles(&self.fixture.json(&["wal", "stats"]).exits(1));
        finding
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn a_bad_crc_costs_one_record() {
    for name in ["wal-12", "wal-18", "z13-mixed"] {
        let wal = DamagedWal::new(name);
        let record = wal.extent(1000);
        wal.flip(record.start + 4);
        let finding = wal.loses(record.clone(), "wal_record_damaged");
        assert!(text(&finding["message"]).contains("has the CRC"));
        assert_eq!(Path::new(text(&finding["path"])), wal.place(record.start).0);
        assert_eq!(wal.dump().record("wal_gap")["end_lsn"], finding["end_lsn"]);
        wal.fixture.text(&["wal", "dump"]).exits(1).shows("cannot be read, up to");

        let within = |flag, lsn| wal.fixture.json(&["wal", "dump", flag, &lsn_text(lsn)]);
        within("--start", record.end).ok();
        within("--end", record.start).ok();
        within("--end", record.end).exits(1);
        within("--start", record.start).exits(1);
    }
}

#[test]
fn a_wrong_length_costs_one_record() {
    for length in [0, 7, 40, 20_000, 0x3FFF_FFF0, u32::MAX] {
        let wal = DamagedWal::new("wal-16");
        wal.overwrite(wal.extent(500).start, &length.to_le_bytes());
        wal.loses(wal.extent(500), "wal_record_damaged");
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn a_zeroed_page_costs_the_records_on_it() {
    // In the middle, first in a later segment, and first of all.
    for offset in [5 * BLOCK, SEGMENT, 0] {
        let wal = DamagedWal::new("z12-versus-heap");
        let page = wal.first_lsn() + offset;
        wal.overwrite(page, &[0; BLOCK as usize]);
        wal.loses(page..page + BLOCK, "wal_page_damaged");
    }
}

#[test]
fn the_records_under_a_bad_page_header_are_saved() {
    let wal = DamagedWal::new("wal-15");
    let page = wal.first_lsn() + BLOCK;
    wal.flip(page + 1);
    wal.loses(page..page + 1, "wal_page_damaged");
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn a_missing_short_or_foreign_segment_is_passed_over() {
    let wal = DamagedWal::new("z12-versus-heap");
    let start = wal.first_lsn() + 2 * SEGMENT;
    truncate(&wal.files[2], 40 * BLOCK);
    wal.loses(start + 40 * BLOCK..start + SEGMENT, "wal_segment_missing");
    fs::copy(&wal.files[0], &wal.files[2]).unwrap();
    wal.loses(start..start + SEGMENT, "wal_page_damaged");
    fs::remove_file(&wal.files[2]).unwrap();
    let finding = wal.loses(start..start + SEGMENT, "wal_segment_missing");
    assert_eq!(Path::new(text(&finding["path"])), wal.files[2]);
}

#[test]
fn a_cut_compressed_segment_gives_what_it_holds() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let (archive, files) = fixture.archive_wal();
    let whole = fixture.wal_records(&[]).len();
    for file in [&files[1], &files[4]].map(|file| compress(file, "gzip", ".gz")) {
        truncate(&file, file.metadata().unwrap().len() / 2);
    }
    let dump = json_of(&["wal", "dump"], &[archive]).exits(1);
    assert_eq!(dump.finding_codes(), ["read_failed"; 2]);
    assert!(dump.stdout.contains("Take the segment from the WAL archive"));
    assert!((whole * 3 / 5..whole).contains(&dump.records("record").len()));
}

#[test]
fn wal_that_ends_before_its_checkpoint_is_damaged() {
    let wal = DamagedWal::new("wal-17");
    let last = wal.extent(wal.sound.len() - 1);
    wal.overwrite(last.start, &[0; 24]);
    assert!(
        text(&wal.loses(last, "wal_record_damaged")["message"])
            .contains("pg_control has a checkpoint at")
    );
    // Without the cluster, nothing tells it from the end.
    json_of(&["wal", "dump"], &[wal.fixture.archive_wal().0]).ok();
}

#[test]
fn a_bad_last_record_is_damage_unless_it_was_being_written() {
    let wal = DamagedWal::new("wal-17");
    wal.flip(wal.extent(wal.sound.len() - 1).start + 4);
    let (archive, files) = wal.fixture.archive_wal();
    assert_eq!(
        json_of(&["wal", "dump"], slice::from_ref(&archive)).exits(1).finding_codes(),
        ["wal_record_damaged"]
    );
    let last = files.last().unwrap();
    fs::rename(last, last.with_extension("partial")).unwrap();
    json_of(&["wal", "dump"], &[archive]).ok().says("ends in a record that was being written");
}

/// Changes a record that lies within one page, and gives it the CRC that a server would have.
fn forge(
    wal: &DamagedWal,
    is_wanted: impl Fn(&Value) -> bool,
    change: impl Fn(&mut [u8]),
) -> usize {
    let fits =
        |record: &Value| lsn(&record["start_lsn"]) / BLOCK == lsn(&record["end_lsn"]) / BLOCK;
    let nth = wal.sound.iter().position(|record| fits(record) && is_wanted(record)).unwrap();
    let (file, offset) = wal.place(wal.extent(nth).start);
    let mut bytes = fs::read(file).unwrap()[offset as usize..]
        [..number(&wal.sound[nth]["record_length"]) as usize]
        .to_vec();
    change(&mut bytes);
    let crc = crc32c::crc32c_append(crc32c::crc32c(&bytes[24..]), &bytes[..20]);
    bytes[20..24].copy_from_slice(&crc.to_le_bytes());
    overwrite(file, offset, &bytes);
    nth
}

#[test]
fn a_record_of_an_unknown_resource_manager_passes_through() {
    let wal = DamagedWal::new("wal-18");
    let nth = forge(&wal, |record| record["record_type"] == "HOT_UPDATE", |bytes| bytes[17] = 140);
    let record = &wal.dump().ok().records("record")[nth];
    assert_eq!(
        [&record["resource_manager"], &record["record_type"]],
        ["custom140", "UNKNOWN (40)"]
    );
    assert_eq!(record["blocks"], wal.sound[nth]["blocks"]);
    assert_eq!(
        wal.fixture
            .json(&["wal", "stats", "--by", "rmgr", "--rmgr", "custom140"])
            .named("wal_group", "custom140")["count"],
        1
    );
}

#[test]
fn a_sound_crc_does_not_excuse_nonsense() {
    let wal = DamagedWal::new("wal-18");
    let nth =
        forge(&wal, |record| record["record_type"] == "HOT_UPDATE", |bytes| bytes[26] ^= 0x40);
    assert!(
        text(&wal.loses(wal.extent(nth), "wal_record_damaged")["message"]).contains("is malformed")
    );

    let wal = DamagedWal::new("wal-18");
    forge(
        &wal,
        |record| record["blocks"][0]["block_fpi_info"].to_string().contains("ZSTD"),
        |bytes| bytes[53..90].fill(0xFF),
    );
    let folder = wal.fixture.scratch("images");
    let saved = wal
        .fixture
        .json(&["wal", "images", "-R", "squeezed", "-o", folder.to_str().unwrap()])
        .exits(1);
    assert_eq!(
        (saved.finding_codes(), saved.records("wal_image").len()),
        (vec!["wal_image_damaged".into()], 2)
    );
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn random_damage_never_invents_a_record_or_loses_one_silently() {
    let wal = DamagedWal::new("wal-13");
    let (sound, originals) = (
        frames(&wal.sound),
        wal.files.iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>(),
    );
    let edits = prop::collection::vec(
        (
            wal.first_lsn()..wal.extent(sound.len() - 1).end,
            prop::collection::vec(any::<u8>(), 1..300),
        ),
        1..12,
    );
    let config = ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(edits in edits)| {
        wal.files.iter().zip(&originals).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        edits.iter().for_each(|(lsn, bytes)| wal.overwrite(*lsn, bytes));
        let dump = wal.dump();
        let (records, findings) = (frames(&dump.records("record")), dump.records("finding"));
        prop_assert_eq!(dump.code, Some(i32::from(!findings.is_empty())));
        let is_reported = |start: u64| findings.iter().any(|finding| (lsn(&finding["start_lsn"])..lsn(&finding["end_lsn"])).contains(&start));
        let unreported: Vec<_> = (0..sound.len()).filter(|&nth| !is_reported(wal.extent(nth).start)).map(|nth| sound[nth].clone()).collect();
        prop_assert!(records == unreported);
    });
}

#[test]
fn a_pg_wal_without_its_checkpoint_is_damaged_however_it_is_named() {
    let wal = DamagedWal::new("z12-versus-heap");
    let (last, later) = (&wal.files[4], wal.files[4].with_file_name("00000001000000000000000D"));
    fs::rename(last, &later).unwrap();
    for path in [wal.fixture.pgdata(), wal.fixture.pgdata().join("pg_wal")] {
        assert_eq!(
            json_of(&["wal", "stats"], &[path]).exits(1).finding_codes(),
            ["wal_segment_missing"]
        );
    }
    json_of(&["wal", "stats"], &wal.files[..4]).ok();
    wal.files[..4].iter().for_each(|file| fs::remove_file(file).unwrap());
    wal.fixture.text(&["wal", "stats"]).exits(1).shows("pg_control has recovery start at");
}

#[test]
fn a_missing_segment_hides_no_damage_after_it() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let (archive, files) = fixture.archive_wal();
    fs::remove_file(&files[3]).unwrap();
    truncate(&files[4], 0);
    let finding = json_of(&["wal", "stats"], &[archive]).exits(1).record("finding");
    assert_eq!(Path::new(text(&finding["path"])), files[4]);
}

#[test]
fn a_time_within_lost_wal_is_reported() {
    let wal = DamagedWal::new("z12-versus-heap");
    let lost = wal.first_lsn() + SEGMENT..wal.first_lsn() + 4 * SEGMENT;
    let commit = wal.sound.iter().find(|record| {
        lost.contains(&lsn(&record["start_lsn"])) && record["data"]["xact_time"].is_string()
    });
    wal.files[1..4].iter().for_each(|file| fs::remove_file(file).unwrap());
    wal.fixture
        .json(&["wal", "stats", "--until", text(&commit.unwrap()["data"]["xact_time"])])
        .exits(1);
}

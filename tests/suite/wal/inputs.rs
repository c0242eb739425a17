//! WAL as people have it: archived, compressed, partial, renamed and recycled.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    slice,
};

use super::{SEGMENT, forks, frames, json_of, stock, waldump::lsn};
use crate::{
    fixture::{self, Fixture, overwrite, suffixed, truncate},
    run::{self, pgstrata},
};

fn dump(files: &[PathBuf]) -> Vec<String> {
    frames(&json_of(&["wal", "dump"], files).ok().records("record"))
}

/// Replaces a file by one whose name has `suffix`.
pub fn compress(path: &Path, method: &str, suffix: &str) -> PathBuf {
    let (bytes, target) = (fs::read(path).unwrap(), suffixed(path, suffix));
    fs::remove_file(path).unwrap();
    let file = File::create(&target).unwrap();
    let mut encoder: Box<dyn Write> = match method {
        "gzip" => Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast())),
        "lz4" => Box::new(lz4_flex::frame::FrameEncoder::new(file).auto_finish()),
        _ => Box::new(zstd::Encoder::new(file, 1).unwrap().auto_finish()),
    };
    encoder.write_all(&bytes).unwrap();
    target
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn the_pages_tell_the_version_and_the_fork() {
    for (fixture, _) in stock().chain(forks()) {
        let (archive, _) = fixture.archive_wal();
        let server = |stats: run::Outcome| stats.ok().record("wal_summary")["server"].clone();
        let options = ["wal", "stats", "--by", "rmgr"];
        assert_eq!(
            server(json_of(&options, slice::from_ref(&archive))),
            server(fixture.json(&options))
        );
        assert_eq!(dump(&[archive]), frames(&fixture.wal_records(&[])));
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn archived_segments_read_alike_in_every_form() {
    let fixture = Fixture::unpack("z13-mixed");
    let (archive, files) = fixture.archive_wal();
    let whole = dump(&files);
    assert_eq!(frames(&run::json_on(&archive, &["wal", "dump"]).ok().records("record")), whole);
    assert_eq!(
        frames(
            &run::json_on(fixture::archive("z13-mixed"), &["wal", "dump"]).ok().records("record")
        ),
        whole
    );

    let forms = [
        ("gzip", ".gz"),
        ("lz4", ".lz4"),
        ("zstd", "-5d41402abc.zst"),
        ("gzip", ""),
        ("zstd", ".zst.partial"),
    ];
    let mut files: Vec<_> = files
        .iter()
        .zip(forms)
        .map(|(file, (method, suffix))| compress(file, method, suffix))
        .collect();
    fs::write(archive.join("00000001000000000000000A.00000028.backup"), "START WAL LOCATION")
        .unwrap();
    assert_eq!(dump(slice::from_ref(&archive)), whole);
    files.reverse();
    assert_eq!(dump(&files), whole);

    let barman = fixture.scratch("wals");
    fs::create_dir(&barman).unwrap();
    fs::rename(archive, barman.join("0000000100000000")).unwrap();
    assert_eq!(dump(&[barman]), whole);
}

#[test]
fn one_segment_gives_the_records_that_lie_wholly_in_it() {
    let fixture = Fixture::unpack("z12-tpd");
    let mut inside = fixture.wal_records(&[]);
    let start = lsn(&inside[0]["start_lsn"]).next_multiple_of(SEGMENT);
    inside.retain(|record| {
        lsn(&record["start_lsn"]) > start && lsn(&record["end_lsn"]) <= start + SEGMENT
    });
    let renamed = fixture.scratch("RECOVERYXLOG");
    fs::copy(&fixture.segments()[1], &renamed).unwrap();
    assert_eq!(dump(&[renamed]), frames(&inside));
    let in_place = json_of(&["wal", "dump"], &fixture.segments()[1..2]).ok().records("record");
    assert_eq!(in_place, inside, "it finds its cluster, and so its names");
}

#[test]
fn a_partial_segment_may_end_anywhere() {
    let fixture = Fixture::unpack("wal-14");
    let (_, files) = fixture.archive_wal();
    let (whole, partial) = (dump(&files), suffixed(&files[0], ".partial"));
    fs::copy(&files[0], &partial).unwrap();
    truncate(&partial, 300_001);
    assert_eq!(
        dump(&[&files[..], slice::from_ref(&partial)].concat()),
        whole,
        "the whole file is preferred"
    );
    let some = dump(&[partial]);
    assert!(some.len() > 100 && whole.starts_with(&some));
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn recycled_segments_are_a_normal_end_and_can_be_read() {
    let fixture = Fixture::unpack("z12-versus-heap");
    let (whole, segments) = (fixture.wal_records(&[]), fixture.segments());
    let future = |name| segments[0].with_file_name(name);
    // As a checkpoint does: it renames what is old, and makes a new one of zeros.
    fs::rename(&segments[0], future("00000001000000000000000D")).unwrap();
    fs::write(future("00000001000000000000000E"), vec![0; SEGMENT as usize]).unwrap();
    fs::rename(&segments[1], future("00000001000000000000000F")).unwrap();
    let kept = fixture.wal_records(&[]);
    assert!(kept.len() < whole.len() && frames(&whole).ends_with(&frames(&kept)));
    assert_eq!(frames(&fixture.wal_records(&["--recycled"])), frames(&whole));
    json_of(&["wal", "dump"], &[future("00000001000000000000000D")])
        .ok()
        .says("Skipped 1 recycled segment");

    // A standby writes over a recycled segment without clearing the rest of the page.
    let end = lsn(&whole.last().unwrap()["end_lsn"]) % SEGMENT;
    overwrite(&segments[4], end, &fs::read(&segments[2]).unwrap()[end as usize..]);
    assert_eq!(fixture.wal_records(&[]), kept);
}

#[test]
fn what_is_no_wal_is_refused_with_the_cause() {
    let fixture = Fixture::unpack("wal-13");
    let refuses = |path: PathBuf, cause| json_of(&["wal", "stats"], &[path]).exits(2).says(cause);
    refuses(fixture.scratch("absent"), "no such file or folder");
    refuses(fixture.root().join("answers"), "no file there has the name of a WAL segment");
    refuses(fixture.root().join("answers/waldump.txt"), "it has no page with a WAL header");
    let (_, files) = fixture.archive_wal();
    (0..3).for_each(|page| overwrite(&files[0], page * 8192, &0xD098_u16.to_le_bytes()));
    refuses(files[0].clone(), "WAL with the page magic D098 is not supported");
    pgstrata([Path::new("page"), &files[1]]).exits(2).says("Read it with `pgstrata wal dump`");
    fixture.text(&["wal", "dump", "--timeline", "4"]).exits(2).says("The timelines are 1.");
    Fixture::unpack("shop").text(&["wal", "dump"]).exits(2).says("pg_wal has no readable WAL");
}

#[test]
fn another_wal_block_size_is_refused_by_name() {
    const XLP_XLOG_BLCKSZ: u64 = 36;
    let fixture = Fixture::unpack("wal-17");
    let (_, files) = fixture.archive_wal();
    overwrite(&files[0], XLP_XLOG_BLCKSZ, &16384_u32.to_le_bytes());
    let outcome = pgstrata([Path::new("wal"), Path::new("dump"), &files[0]]);
    outcome.exits(2).says("wal_block_size").says("16384");
}

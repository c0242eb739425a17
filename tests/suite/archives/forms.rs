//! Whatever tar or unzip reads without complaint gives what the directory gives.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

use rawzip::CompressionMethod;

use super::{Compressor, filtered, lz4, sample, tables, tar, written, zip};
use crate::{
    fixture::{BLOCK, Fixture, suffixed, truncate},
    run::{self, Outcome, command},
};

const SKIPPABLE_FRAME: &[u8] = b"\x5A\x2A\x4D\x18\x03\0\0\0abc";

#[track_caller]
fn assert_equal_to_directory(fixture: &Fixture, archives: &[impl AsRef<Path>]) {
    let expected = tables(fixture.json(&["bloat", "--map"]));
    for archive in archives {
        println!("{}", archive.as_ref().display());
        let report = run::json_on(archive, &["bloat", "--map"]);
        assert_eq!(report.finding_codes(), [""; 0]);
        assert!(tables(report) == expected);
    }
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn frames_are_read_to_the_last_whatever_follows_it() {
    let fixture = Fixture::unpack("heap-12");
    truncate(&fixture.file_of("vacuumed"), 600 * BLOCK);
    let plain = fs::read(tar(&fixture, "a.tar", &["heap-12"])).unwrap();
    let in_frames = |between: &[u8], compress: Compressor| -> Vec<u8> {
        let parts = plain.chunks(1_500_001).chain([&[][..]]);
        parts.flat_map(|part| [compress(part), between.into()].concat()).collect()
    };
    let by = |tool: &'static [&'static str]| |part: &[u8]| filtered(&fixture, tool, part);
    let (gzip, zstd) = (by(&["gzip", "-1"]), |part: &[u8]| zstd::encode_all(part, 1).unwrap());
    let forms = [
        ("frames.lz4", in_frames(b"", &lz4)),
        ("skippable.lz4", [SKIPPABLE_FRAME, &in_frames(SKIPPABLE_FRAME, &lz4)].concat()),
        ("skippable.zst", [SKIPPABLE_FRAME, &in_frames(SKIPPABLE_FRAME, &zstd)].concat()),
        ("members.gz", in_frames(b"", &gzip)),
        ("padded.gz", [gzip(&plain), vec![0; 300_001]].concat()),
        ("garbage.gz", [gzip(&plain), b"tar: done\n".into()].concat()),
        ("streams.bz2", in_frames(b"", &by(&["bzip2", "-1"]))),
        ("streams.xz", in_frames(&[0; 8], &by(&["xz", "-0"]))),
        ("blocks.xz", by(&["xz", "-0", "--block-size=500k", "--check=sha256"])(&plain)),
        ("a.lzma", by(&["xz", "-0", "--format=lzma"])(&plain)),
        ("garbage.tar", [plain.clone(), b"tar: done\n".repeat(200)].concat()),
        ("padded.tar", [plain.clone(), vec![0; 1 << 20]].concat()),
    ];
    assert_equal_to_directory(&fixture, &forms.map(|(name, bytes)| written(&fixture, name, bytes)));
}

#[test]
fn labels_dumpdirs_and_every_header_format_are_read() {
    let fixture = Fixture::unpack("heap-12");
    fs::write(fixture.pgdata().join("postmaster.log"), "left out").unwrap();
    fs::hard_link(fixture.file_of("hot"), fixture.root().join("a link")).unwrap();
    let deep = format!("--transform=s,^heap-12,{}/main,", "long-name-".repeat(12));
    let forms: [&[&str]; 9] = [
        &["--label=my backup"],
        &["--label=my backup", "--format=pax", "--gzip"],
        &["--listed-incremental=first.snar", "--exclude=*.log"],
        &["--listed-incremental=second.snar", "--format=pax"],
        &["--incremental", "--format=oldgnu", "--gzip"],
        &["--format=v7", "--sort=name"],
        &["--format=ustar"],
        &["--format=gnu", "--sort=name", &deep],
        &["--blocking-factor=16384"],
    ];
    let make = |(nth, options): (usize, &&[&str])| {
        tar(&fixture, &format!("{nth}.tar"), &[options, &["heap-12"][..]].concat())
    };
    assert_equal_to_directory(&fixture, &forms.iter().enumerate().map(make).collect::<Vec<_>>());
}

#[test]
fn sparse_members_of_every_form_are_read_in_place() {
    let fixture = Fixture::unpack("heap-12");
    // More runs than a header holds, and more data than is spooled unasked. It starts and ends in a hole.
    let path = fixture.file_of("vacuumed");
    let pages = fs::read(&path).unwrap();
    let file = File::create(&path).unwrap();
    for (nth, page) in (0..300).zip(pages.chunks(BLOCK as usize).cycle()) {
        file.write_all_at(page, (nth * 3 + 1) * BLOCK).unwrap();
    }
    file.set_len(1000 * BLOCK).unwrap();
    File::create(fixture.file_of("hot")).unwrap().set_len(400 * BLOCK).unwrap();
    let expected = fixture.json(&["bloat", "--map"]).records("table");
    let rows = fixture.text(&["rows", "vacuumed"]).stdout;
    assert!(!rows.is_empty());

    for form in ["gnu", "oldgnu", "0.0", "0.1", "1.0"] {
        let options = match form.contains('.') {
            true => vec!["--format=pax".into(), format!("--sparse-version={form}")],
            false => vec![format!("--format={form}")],
        };
        let options = options.iter().map(String::as_str).chain(["--sparse", "heap-12"]);
        let plain = tar(&fixture, "a.tar", &options.collect::<Vec<_>>());
        assert!(fs::metadata(&plain).unwrap().len() < 1000 * BLOCK, "tar stored the holes");
        for archive in [super::compressed(&plain), plain] {
            let report = run::json_on(&archive, &["bloat", "--map"]);
            assert!(!report.finding_codes().contains(&"archive_damaged".into()), "{form}");
            assert!(report.records("table") == expected, "{form} {archive:?}");
            assert!(run::on(&archive, &["rows", "vacuumed"]).stdout == rows, "{form} {archive:?}");
        }
    }
}

#[test]
fn a_zip_equals_the_directory() {
    let fixture = Fixture::unpack("heap-12");
    truncate(&fixture.file_of("vacuumed"), 1200 * BLOCK);
    let deflated = zip(&fixture, CompressionMethod::DEFLATE, "/");
    let archives = [
        written(&fixture, "deflated.zip", &deflated),
        written(&fixture, "stored.zip", zip(&fixture, CompressionMethod::STORE, "/")),
        written(&fixture, "windows.zip", zip(&fixture, CompressionMethod::DEFLATE, "\\")),
        written(&fixture, "self-extracting", [&b"#!/bin/sh\n"[..], &deflated].concat()),
    ];
    assert_equal_to_directory(&fixture, &archives);

    let arguments = ["bloat", "--json", "--no-indexes", "-D"];
    let mut unspooled = command();
    unspooled.env("TMPDIR", fixture.scratch("missing")).args(arguments).arg(&archives[0]);
    assert!(
        tables(Outcome::of(&mut unspooled)) == tables(fixture.json(&["bloat", "--no-indexes"]))
    );
}

#[test]
fn what_lz4_pzstd_and_zip_wrote_is_read() {
    let read = |name: &str| {
        let report = run::json_on(sample(name), &["info"]);
        (report.code, report.finding_codes(), report.records("database"))
    };
    let expected = read("reference.tar.gz");
    assert_eq!(expected.2.len(), 5);
    let tars = ["legacy.tar.lz4", "linked.tar.lz4", "pzstd.tar.zst"];
    for name in tars.into_iter().chain(["zip64.zip", "bzip2.zip", "piped.zip"]) {
        assert_eq!(read(name), expected, "{name}");
    }
}

#[test]
fn the_tars_of_a_backup_may_be_xz_or_bzip2() {
    let fixture = Fixture::unpack("heap-12");
    let backup = fixture.scratch("backup");
    fs::create_dir(&backup).unwrap();
    // As for an in-place tablespace, base.tar has neither a link nor a tablespace_map.
    let link = fs::read_dir(fixture.pgdata().join("pg_tblspc")).unwrap().next().unwrap().unwrap();
    let oid = link.file_name().into_string().unwrap();
    let (base, space) = (format!("--exclude=pg_tblspc/{oid}"), format!("backup/{oid}.tar.bz2"));
    tar(&fixture, "backup/base.tar.xz", &["-Ixz -0", &base, "-C", "heap-12/pgdata", "."]);
    tar(&fixture, &space, &["--bzip2", "-C", link.path().to_str().unwrap(), "."]);
    assert_equal_to_directory(&fixture, &[backup.join("base.tar.xz"), backup.clone()]);

    let space = fixture.scratch(&space);
    fs::remove_file(&space).unwrap();
    fs::write(space.with_extension("Z"), b"\x1F\x9D\x90").unwrap();
    run::json_on(&backup, &["bloat"]).exits(1).shows("gzip -dk");
}

#[test]
fn archived_segments_may_be_xz_lzma_or_bzip2() {
    let fixture = Fixture::unpack("z13-mixed");
    let (folder, segments) = fixture.archive_wal();
    let dump = |path: &Path| {
        let arguments = ["wal", "dump", "--json", path.to_str().unwrap()];
        run::pgstrata(arguments).ok().stdout
    };
    let records = |dump: String| dump.lines().filter(|line| line.contains("\"record\"")).count();
    let expected = records(dump(&folder));
    let tools: [(_, &[_]); 3] =
        [(".xz", &["xz", "-0"]), (".bz2", &["bzip2", "-1"]), (".lzma", &["xz", "-0", "-Flzma"])];
    assert!(segments.len() >= tools.len() && expected > 100);
    for (segment, (ending, tool)) in segments.iter().zip(tools.iter().cycle()) {
        let bytes = filtered(&fixture, tool, &fs::read(segment).unwrap());
        fs::write(suffixed(segment, ending), bytes).unwrap();
        fs::remove_file(segment).unwrap();
    }
    assert_eq!(records(dump(&folder)), expected);
}

//! A damaged archive gives a finding and what can be read. One that cannot be read says why.

use std::{fs, path::Path, process::Command};

use memchr::memmem;
use rawzip::CompressionMethod;

use super::{Compressor, filtered, lz4, sample, tar, written, zip};
use crate::{
    fixture::{BLOCK, Fixture, truncate},
    run::{self, Outcome},
    support::server::stdout_of,
};

const HEADER_LEN: usize = 512;

#[track_caller]
fn damaged(archive: &Path) -> Outcome {
    println!("{}", archive.display());
    let report = run::json_on(archive, &["bloat"]).exits(1);
    assert!(report.finding_codes().contains(&"archive_damaged".into()));
    report
}

/// The name that the archives give a table's file.
fn member_of(fixture: &Fixture, table: &str) -> String {
    fixture.file_of(table).strip_prefix(fixture.scratch("")).unwrap().display().to_string()
}

/// A tar whose last member is the file of `vacuumed`, and where that member's header starts.
fn ending_with_vacuumed(fixture: &Fixture) -> (Vec<u8>, usize) {
    let last = member_of(fixture, "vacuumed");
    let archive = tar(fixture, "a.tar", &["--exclude", &last, &fixture.name]);
    let mut append = Command::new("tar");
    stdout_of(append.current_dir(fixture.scratch("")).arg("-rf").arg(&archive).arg(&last));
    let bytes = fs::read(archive).unwrap();
    let start = memmem::rfind(&bytes, last.as_bytes()).unwrap();
    (bytes, start)
}

#[test]
fn a_cut_is_found_in_every_form() {
    let fixture = Fixture::unpack("heap-16");
    let states = fixture.json(&["bloat"]).named("table", "states");
    let (plain, last) = ending_with_vacuumed(&fixture);
    let (front, back) = plain.split_at(last);
    let by = |tool: &'static [&'static str]| |part: &[u8]| filtered(&fixture, tool, part);
    let compressors: [Compressor; 5] = [
        &lz4,
        &|part| zstd::encode_all(part, 1).unwrap(),
        &by(&["gzip", "-1"]),
        &by(&["bzip2", "-1"]),
        &by(&["xz", "-0"]),
    ];
    for (nth, compress) in compressors.into_iter().enumerate() {
        let (front, back) = (compress(front), compress(back));
        // Between the frames, in a magic, in the data, and in the end mark.
        for kept in [0, 2, back.len() / 2, back.len() - 4] {
            let cut = written(&fixture, &format!("{nth}-{kept}"), [&front, &back[..kept]].concat());
            assert_eq!(damaged(&cut).named("table", "states"), states);
        }
    }
    let lzma = by(&["xz", "-0", "--format=lzma"])(&plain);
    damaged(&written(&fixture, "a.lzma", &lzma[..lzma.len() - 20]));
    run::on(written(&fixture, "a.xz", &by(&["xz", "-0"])(&plain)[..30]), &["info"])
        .exits(2)
        .says("damaged before its first file");
}

#[test]
fn a_wrong_checksum_of_the_compressor_is_a_finding() {
    let fixture = Fixture::unpack("heap-16");
    let mut bytes = fs::read(tar(&fixture, "a.tgz", &["--gzip", "heap-16"])).unwrap();
    *bytes.iter_mut().nth_back(6).unwrap() ^= 1;
    damaged(&written(&fixture, "a.tgz", bytes)).shows("any file in it may be wrong");
}

#[test]
fn the_members_after_a_lost_header_are_read() {
    let fixture = Fixture::unpack("heap-16");
    let vacuumed = fixture.json(&["bloat"]).named("table", "vacuumed");
    let (plain, last) = ending_with_vacuumed(&fixture);
    let hot = memmem::find(&plain, format!("{}\0", member_of(&fixture, "hot")).as_bytes()).unwrap();
    let hot_len = HEADER_LEN + fs::metadata(fixture.file_of("hot")).unwrap().len() as usize;
    let filled = |start: usize, len: usize, byte: u8| {
        let mut bytes = plain.clone();
        bytes[start..start + len].fill(byte);
        written(&fixture, &format!("{start}-{len}-{byte}.tar"), bytes)
    };
    // tar takes zeros for the end, and exits with 0.
    for archive in [
        filled(0, 5, b'x'),
        filled(hot, 5, b'x'),
        filled(hot, HEADER_LEN, 0),
        filled(hot, hot_len, 0),
    ] {
        assert_eq!(damaged(&archive).named("table", "vacuumed"), vacuumed);
    }
    damaged(&filled(last, HEADER_LEN, 0));
    damaged(&filled(last, 8 * HEADER_LEN, 0));
    let unfinished = [&plain[..last], &vec![0; (3 << 20) + HEADER_LEN]].concat();
    damaged(&written(&fixture, "unfinished.tar", unfinished)).shows("as an unfinished copy would");
}

#[test]
fn a_sparse_map_is_not_believed_blindly() {
    let fixture = Fixture::unpack("heap-16");
    let states = fixture.json(&["bloat"]).named("table", "states");
    let (plain, last) = ending_with_vacuumed(&fixture);
    let name = member_of(&fixture, "vacuumed");
    let huge = (1_u64 << 44).to_string();
    let cases: [(&[_], &[u8]); 6] = [
        (&[("size", &*huge), ("map", &*format!("{huge},0"))], b""),
        (&[("size", "8192"), ("map", "18446744073709551615,2")], b"ab"),
        (&[("size", "8192"), ("map", "4096,1,0,1,8192,0")], b"ab"),
        (&[("size", "8192"), ("map", "0,8192")], b"ab"),
        (&[("size", "8192"), ("map", "0,x")], b""),
        (&[("realsize", "8192"), ("major", "1")], b"99999999999999\n0\n"),
    ];
    for (records, data) in cases {
        let mut builder = ::tar::Builder::new(plain[..last].to_vec());
        let keys: Vec<_> = records.iter().map(|(key, _)| format!("GNU.sparse.{key}")).collect();
        let values = records.iter().map(|(_, value)| value.as_bytes());
        builder.append_pax_extensions(keys.iter().map(String::as_str).zip(values)).unwrap();
        let mut header = ::tar::Header::new_ustar();
        header.set_size(data.len() as u64);
        builder.append_data(&mut header, &name, data).unwrap();
        let archive = written(&fixture, "sparse.tar", builder.into_inner().unwrap());
        assert_eq!(damaged(&archive).named("table", "states"), states, "{records:?}");
    }
}

#[test]
fn a_damaged_zip_gives_what_it_holds() {
    let fixture = Fixture::unpack("heap-16");
    // Too large to be spooled unasked.
    truncate(&fixture.file_of("vacuumed"), 600 * BLOCK);
    let expected = fixture.json(&["bloat"]).records("table");
    let whole = zip(&fixture, CompressionMethod::DEFLATE, "/");
    let directory = rawzip::ZipArchive::from_slice(&whole).unwrap().directory_offset() as usize;
    for kept in [whole.len() - 1, directory + 100, directory] {
        let report = damaged(&written(&fixture, "cut.zip", &whole[..kept]));
        assert!(report.records("table") == expected);
    }
    damaged(&written(&fixture, "cut.zip", &whole[..directory - 100]));

    let changed = |zip: &[u8], at: usize| {
        let mut bytes = zip.to_vec();
        bytes[at] ^= 0x40;
        damaged(&written(&fixture, &format!("{at}.zip"), bytes))
    };
    for table in ["hot", "vacuumed"] {
        let name = member_of(&fixture, table);
        // The files are in order, so the main fork comes before its maps.
        let listed = directory + memmem::find(&whole[directory..], name.as_bytes()).unwrap();
        // In the directory: the name, the magic, the method, the local header's offset.
        for at in [listed + name.len() - 1, listed - 46, listed - 36, listed - 3] {
            assert!(changed(&whole, at).records("table") == expected);
        }
        // The CRC, the length, and the data.
        let data = memmem::find(&whole, name.as_bytes()).unwrap() + name.len();
        [listed - 30, listed - 21, data + 100].into_iter().for_each(|at| drop(changed(&whole, at)));
    }
    let stored = zip(&fixture, CompressionMethod::STORE, "/");
    let page = memmem::find(&stored, &fs::read(fixture.file_of("hot")).unwrap()).unwrap();
    changed(&stored, page + BLOCK as usize - 1).shows("does not match its CRC");
}

#[test]
fn a_form_that_is_not_read_is_named_with_a_next_step() {
    let fixture = Fixture::unpack("heap-12");
    let refuses = |archive: &Path, cause: &str, step: &str| {
        run::on(archive, &["ls"]).exits(2).says(cause).says(step);
    };
    refuses(&written(&fixture, "a.tar.Z", b"\x1F\x9D\x90data"), "compress", "gzip -dk");
    refuses(&written(&fixture, "a.tar.lz", b"LZIP\x01\x0C"), "an lzip file", "lzip -dk");
    refuses(&written(&fixture, "a.7z", b"7z\xBC\xAF\x27\x1C"), "a 7-Zip archive", "7z x");
    refuses(&sample("encrypted.zip"), "an encrypted zip", "unzip");
    let piped = fs::read(sample("piped.zip")).unwrap();
    let first_part = [b"PK\x07\x08", &piped[..piped.len() / 2]].concat();
    refuses(&written(&fixture, "a.z01", first_part), "a split zip", "zip -s 0");

    for format in ["--format=gnu", "--format=pax"] {
        let options = [format, &format!("--listed-incremental=snar{format}"), "heap-12"];
        tar(&fixture, "full.tar", &options);
        refuses(&tar(&fixture, "later.tar", &options), "an incremental tar", "tar -x -g");

        // The file is larger than a volume, so the second volume starts inside it.
        fs::write(fixture.scratch("large"), vec![1; 150_000]).unwrap();
        tar(&fixture, "first", &[format, "-M", "-L100", "-f", "second", "large"]);
        refuses(&fixture.scratch("second"), "a multi-volume tar", "tar -x -M");
    }
}

//! Archives as customers make them, with the system's own `tar`.

mod config_folder;
mod damage;
mod forms;

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::Value;

use crate::{
    fixture::{self, BLOCK, Fixture, truncate},
    run::{self, Outcome, command},
    support::server::stdout_of,
};

fn tar(fixture: &Fixture, name: &str, arguments: &[&str]) -> PathBuf {
    let path = fixture.scratch(name);
    stdout_of(
        Command::new("tar").current_dir(fixture.scratch("")).arg("-cf").arg(&path).args(arguments),
    );
    path
}

fn compressed(plain: &PathBuf) -> PathBuf {
    let path = plain.with_extension("zst");
    zstd::stream::copy_encode(File::open(plain).unwrap(), File::create(&path).unwrap(), 1).unwrap();
    path
}

type Compressor<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;

fn written(fixture: &Fixture, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = fixture.scratch(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// What a program, given with its options, makes of `bytes`.
fn filtered(fixture: &Fixture, tool: &[&str], bytes: &[u8]) -> Vec<u8> {
    let input = File::open(written(fixture, "input", bytes)).unwrap();
    let output = Command::new(tool[0]).args(&tool[1..]).stdin(input).output().unwrap();
    assert!(output.status.success(), "{tool:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn lz4(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The data directory with its links followed, as a zip with `separator` in its names.
fn zip(fixture: &Fixture, method: CompressionMethod, separator: &str) -> Vec<u8> {
    let mut zip = ZipArchiveWriter::new(Vec::new());
    let mut pending = vec![fixture.pgdata()];
    while let Some(path) = pending.pop() {
        let name = path.strip_prefix(fixture.scratch("")).unwrap().to_str().unwrap();
        if path.is_dir() {
            zip.new_dir(format!("{name}/")).create().unwrap();
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            pending.sort_by(|a, b| b.cmp(a));
            continue;
        }
        let (mut entry, config) = zip.new_file(name).compression_method(method).start().unwrap();
        let encoder: Box<dyn Write> = match method {
            CompressionMethod::STORE => Box::new(&mut entry),
            _ => Box::new(flate2::write::DeflateEncoder::new(&mut entry, Default::default())),
        };
        let mut writer = config.wrap(encoder);
        writer.write_all(&fs::read(&path).unwrap()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        drop(encoder);
        entry.finish(descriptor).unwrap();
    }
    // The library would put the slashes back.
    let mut bytes = zip.finish().unwrap();
    let top = format!("{}/pgdata/", fixture.name);
    for start in memchr::memmem::find_iter(&bytes, &top).collect::<Vec<_>>() {
        bytes[start + fixture.name.len()] = separator.as_bytes()[0];
        bytes[start + top.len() - 1] = separator.as_bytes()[0];
    }
    bytes
}

/// One of the files that `samples/make` made.
fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/archives/samples").join(name)
}

fn tables(outcome: Outcome) -> Vec<Value> {
    outcome.ok().records("table")
}

#[test]
fn every_form_of_archive_equals_the_directory() {
    let fixture = Fixture::unpack("heap-17");
    // Too large to be spooled, so that it is streamed; and with a hole, for `--sparse`.
    truncate(&fixture.file_of("vacuumed"), 600 * BLOCK);
    let expected = tables(fixture.json(&["bloat", "--map"]));
    let deep = format!("s,^heap-17,var/lib/{}/main,", "long-name-".repeat(12));

    let plain = tar(&fixture, "plain.tar", &["heap-17"]);
    let mut lz4 =
        lz4_flex::frame::FrameEncoder::new(File::create(fixture.scratch("a.lz4")).unwrap());
    std::io::copy(&mut File::open(&plain).unwrap(), &mut lz4).unwrap();
    lz4.finish().unwrap();
    let archives = [
        compressed(&plain),
        plain,
        fixture.scratch("a.lz4"),
        tar(&fixture, "a.tgz", &["--gzip", "heap-17"]),
        tar(&fixture, "top.tar", &["--dereference", "-C", "heap-17/pgdata", "."]),
        tar(&fixture, "deep.tar", &["--format=pax", "--transform", &deep, "heap-17"]),
        tar(&fixture, "sparse.tar", &["--format=gnu", "--sparse", "heap-17"]),
    ];
    for archive in archives {
        assert_eq!(tables(run::json_on(&archive, &["bloat", "--map"])), expected, "{archive:?}");
        let pages = run::json_on(&archive, &["page", "vacuumed"]).ok().records("page");
        assert_eq!((pages.len(), &pages[599]["block"]), (600, &Value::from(599)));
    }
}

#[test]
fn a_large_index_in_a_compressed_archive_keeps_its_prediction() {
    let fixture = Fixture::unpack("indexes-16");
    let names = ["keys_uuid", "hashed_dups_idx"];
    // Too large to be spooled unasked.
    names.iter().for_each(|name| truncate(&fixture.file_of(name), 600 * BLOCK));
    let archive = compressed(&tar(&fixture, "a.tar", &["indexes-16"]));
    for name in names {
        let index = run::json_on(&archive, &["bloat", name]).ok().record("index");
        assert!(index["rebuild_len"].is_u64(), "{index}");
        assert_eq!(index, fixture.json(&["bloat", name]).ok().record("index"));
    }
}

#[test]
fn nothing_is_left_in_the_temporary_folder_and_none_is_needed() {
    let (folder, shop) = (tempfile::tempdir().unwrap(), fixture::archive("heap-12"));
    let with_tmpdir = |tmpdir: PathBuf| {
        let arguments = ["bloat", "--json", "--sort", "name", "-D"];
        Outcome::of(command().env("TMPDIR", tmpdir).args(arguments).arg(&shop))
    };
    let without = with_tmpdir(folder.path().join("missing")).says("only the figures of --quick");
    assert_eq!(tables(with_tmpdir(folder.path().into())), tables(without));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn one_of_several_clusters_is_chosen_by_its_path() {
    let (fixture, other) = (Fixture::unpack("heap-12"), Fixture::unpack("heap-18"));
    let both = tar(
        &fixture,
        "both.tar",
        &["heap-12", "-C", other.scratch("").to_str().unwrap(), "heap-18"],
    );
    run::on(&both, &["info"]).exits(2).says("heap-12/pgdata, heap-18/pgdata");
    assert_eq!(run::json_on(both.join("heap-18"), &["info"]).ok().record("cluster")["version"], 18);
    run::on(tar(&fixture, "none.tar", &["heap-12/answers"]), &["info"])
        .exits(2)
        .says("holds no data directory");
}

#[test]
fn a_cut_archive_gives_what_it_holds() {
    let fixture = Fixture::unpack("heap-16");
    let vacuumed = fixture.file_of("vacuumed");
    let last = vacuumed.strip_prefix(fixture.scratch("")).unwrap().to_str().unwrap();
    let archive = tar(&fixture, "cut.tar", &["--exclude", last, "heap-16"]);
    stdout_of(
        Command::new("tar").current_dir(fixture.scratch("")).arg("-rf").arg(&archive).arg(last),
    );
    let start =
        memchr::memmem::find(&fs::read(&archive).unwrap(), &fs::read(&vacuumed).unwrap()).unwrap();
    truncate(&archive, start as u64 + 5 * BLOCK + 100);

    for archive in [compressed(&archive), archive] {
        let report = run::json_on(archive, &["bloat"]).exits(1);
        assert_eq!(report.finding_codes(), ["archive_damaged", "read_failed"]);
        assert_eq!(report.named("table", "vacuumed")["space"]["unknown"], 8 * BLOCK);
        assert_eq!(
            report.named("table", "states"),
            fixture.json(&["bloat"]).named("table", "states")
        );
    }
}

#[test]
fn member_names_never_become_paths() {
    let fixture = Fixture::unpack("heap-16");
    let (plain, outside) = (fixture.scratch("a.tar"), fixture.scratch("outside"));
    let mut builder = tar::Builder::new(File::create(&plain).unwrap());
    builder.follow_symlinks(false);
    let climbing = "heap-16/pgdata/global/../../../../outside";
    for name in [outside.to_str().unwrap(), "../outside", climbing] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(4);
        header.set_cksum();
        builder.append(&header, &b"data"[..]).unwrap();
    }
    builder.append_dir_all("heap-16", fixture.root()).unwrap();
    builder.finish().unwrap();

    let tmpdir = fixture.scratch("tmp");
    fs::create_dir(&tmpdir).unwrap();
    let mut check = command();
    check
        .env("TMPDIR", &tmpdir)
        .current_dir(&tmpdir)
        .args(["check", "--partial", "-D"])
        .arg(compressed(&plain));
    Outcome::of(&mut check).ok();
    assert!(!outside.exists() && fs::read_dir(&tmpdir).unwrap().count() == 0);
}

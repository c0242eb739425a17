//! Seeded random damage to real files: whatever it hits, a command ends by itself and in order.

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use crate::{
    fixture::{Fixture, archive, truncate},
    oracle::{assert_accounted, assert_index_accounted},
    run::Outcome,
};

/// Offsets crowd where the structure is: at the start and the end of each page.
fn offsets() -> impl Strategy<Value = usize> {
    prop_oneof![0..24_usize, 0..400_usize, 7800..8192_usize, 8160..8192_usize, 0..8192_usize]
}

#[derive(Clone, Debug)]
enum Edit {
    Byte(u8),
    Bit(u8),
    Word(u32),
    /// Of 512 bytes: filled, or taken from elsewhere in the file.
    Sector(Result<u8, Index>),
    Cut,
}

fn edits() -> impl Strategy<Value = Edit> {
    let words =
        prop::sample::select(&[0, 1, 0xFFFF, 0x3FFF_FFFF, 0x7FFF_FFFF, u32::MAX - 1, u32::MAX]);
    prop_oneof![
        12 => prop_oneof![Just(0), Just(0xFF), any::<u8>()].prop_map(Edit::Byte),
        12 => (0..8_u8).prop_map(Edit::Bit),
        10 => words.prop_map(Edit::Word),
        2 => any::<Result<u8, Index>>().prop_map(Edit::Sector),
        1 => Just(Edit::Cut),
    ]
}

impl Edit {
    fn apply(&self, bytes: &mut Vec<u8>, position: usize) {
        let (start, new) = match *self {
            Self::Byte(byte) => (position, vec![byte]),
            Self::Bit(bit) => (position, vec![bytes[position] ^ 1 << bit]),
            Self::Word(word) => (position & !3, word.to_le_bytes().into()),
            Self::Sector(Ok(fill)) => (position & !511, vec![fill; 512]),
            Self::Sector(Err(from)) => (
                position & !511,
                bytes.chunks(512).nth(from.index(bytes.len()) / 512).unwrap().into(),
            ),
            Self::Cut => return bytes.truncate(position.max(1)),
        };
        bytes[start..].iter_mut().zip(new).for_each(|(place, byte)| *place = byte);
    }
}

/// With 1 GB of memory and a minute. Exceeding either gives no exit code of ours.
fn capped(pgdata: &Path, arguments: &[&str]) -> Outcome {
    let mut command = Command::new("timeout");
    command.args(["60", "prlimit", "--data=1073741824", env!("CARGO_BIN_EXE_pgstrata"), "-j2"]);
    let is_given_a_cluster = arguments.contains(&"-D");
    let pgdata = ["-D".as_ref(), pgdata].into_iter().filter(|_| !is_given_a_cluster);
    Outcome::of(command.args(arguments).args(pgdata))
}

/// Damages one of `files` at a time. Each command that `commands` gives for it must survive, and
/// most runs must finish their job.
pub fn survive(
    pgdata: &Path,
    files: &[PathBuf],
    cases: u32,
    commands: impl Fn(&str) -> Vec<Vec<&str>>,
) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    let edits = vec((any::<Index>(), offsets(), edits()), 1..8);
    let (runs, refusals) = (Cell::new(0), Cell::new(0));
    let outcome = TestRunner::new(config).run(&(any::<Index>(), edits), |(file, edits)| {
        let path = file.get(files);
        let original = fs::read(path).unwrap();
        let mut bytes = original.clone();
        for (block, offset, edit) in edits {
            let position = (block.index(bytes.len().div_ceil(8192)) * 8192 + offset) % bytes.len();
            edit.apply(&mut bytes, position);
        }
        fs::write(path, bytes).unwrap();
        let outcomes: Vec<_> = commands(path.to_str().unwrap())
            .iter()
            .map(|arguments| capped(pgdata, arguments))
            .collect();
        fs::write(path, original).unwrap();
        for outcome in outcomes {
            prop_assert!(matches!(outcome.code, Some(0..=2)), "{path:?}: {}", outcome.stderr);
            runs.set(runs.get() + 1);
            refusals.set(refusals.get() + u32::from(outcome.code == Some(2)));
            if outcome.stdout.starts_with('{') {
                outcome
                    .records("index")
                    .iter()
                    .filter(|index| !index["space"].is_null())
                    .for_each(assert_index_accounted);
                outcome
                    .records("table")
                    .iter()
                    .filter(|table| !table["fragmentation"].is_null())
                    .for_each(assert_accounted);
            }
        }
        Ok(())
    });
    outcome.unwrap();
    let (runs, refusals) = (runs.get(), refusals.get());
    assert!(refusals * 2 < runs, "{refusals} of {runs} runs gave up");
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_tables() {
    let fixture = Fixture::unpack("heap-16");
    let files = ["states", "hot", "crowded", "sparse", "counter", "vacuumed"]
        .map(|name| fixture.file_of(name));
    survive(&fixture.pgdata(), &files, 200, |path| {
        vec![
            vec!["bloat", path, "--json"],
            vec!["bloat", path, "--map"],
            vec!["page", path, "--hex"],
        ]
    });
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_catalogs_and_control_files() {
    let fixture = Fixture::unpack("heap-16");
    let catalogs = [
        "pg_class",
        "pg_namespace",
        "pg_inherits",
        "pg_index",
        "pg_am",
        "pg_database",
        "pg_tablespace",
    ];
    let others = [
        "global/pg_control",
        "global/pg_filenode.map",
        "pg_xact/0000",
        "pg_multixact/offsets/0000",
        "pg_multixact/members/0000",
    ];
    let mut files = catalogs.map(|name| fixture.file_of(name)).to_vec();
    files.extend(others.map(|path| fixture.pgdata().join(path)));
    files.extend(
        fs::read_dir(fixture.pgdata().join("pg_twophase"))
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    );
    survive(&fixture.pgdata(), &files, 200, |_| {
        vec![vec!["info"], vec!["ls"], vec!["bloat", "--json"], vec!["page", "states"]]
    });
}

/// Each of the eight campaigns below has this many inputs, and gives each to its next command.
/// `PGSTRATA_MUTATIONS` asks for another number.
const CAMPAIGN_CASES: u32 = 500;

/// In a command, `FILE` stands for the damaged one.
fn campaign(fixture: &Fixture, files: &[PathBuf], commands: &[&'static str]) {
    let turn = Cell::new(0);
    let cases =
        std::env::var("PGSTRATA_MUTATIONS").map_or(CAMPAIGN_CASES, |cases| cases.parse().unwrap());
    survive(&fixture.pgdata(), files, cases, |path| {
        let command = commands[turn.replace(turn.get() + 1) % commands.len()];
        vec![command.split(' ').map(|word| if word == "FILE" { path } else { word }).collect()]
    });
}

fn files_in(fixture: &Fixture, folders: &[&str]) -> Vec<PathBuf> {
    let entries =
        folders.iter().flat_map(|folder| fs::read_dir(fixture.pgdata().join(folder)).unwrap());
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file() && path.metadata().unwrap().len() > 0);
    files.sort();
    files
}

const ON_ANY_RELATION: [&str; 5] = [
    "check FILE",
    "bloat FILE --json",
    "page FILE -b 0-3 --hex",
    "check FILE --json",
    "bloat FILE --map",
];

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_tables_and_their_maps() {
    let fixture = Fixture::unpack("check-16");
    let commands = [
        "check --partial",
        "rows documents --all --carve",
        "rows chained --deleted --carve --from-wal",
        "history chained 0,3",
    ];
    let mut files = files_in(&fixture, &["base/16384"]);
    files.retain(|path| {
        path.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .get(..5)
            .is_some_and(|oid| oid.starts_with("16"))
    });
    campaign(&fixture, &files, &[&ON_ANY_RELATION[..], &commands].concat());
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_indexes() {
    let fixture = Fixture::unpack("indexes-14");
    let relations = fixture.answers("relations");
    let indexes = relations
        .iter()
        .filter(|index| index["relkind"] == "i" && index["size"].as_u64() > Some(0));
    let files: Vec<_> =
        indexes.map(|index| fixture.file_of(index["name"].as_str().unwrap())).collect();
    campaign(&fixture, &files, &ON_ANY_RELATION);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_catalogs() {
    let fixture = Fixture::unpack("check-16");
    let catalogs =
        ["pg_class", "pg_attribute", "pg_index", "pg_type", "pg_am", "pg_namespace", "pg_database"];
    let commands = [
        "check --partial",
        "bloat --json",
        "ls",
        "rows documents --format sql",
        "page wide_key -b 1",
        "wal stats",
    ];
    campaign(&fixture, &catalogs.map(|name| fixture.file_of(name)), &commands);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_small_files() {
    let fixture = Fixture::unpack("check-16");
    let folders = [
        "",
        "global",
        "pg_xact",
        "pg_multixact/offsets",
        "pg_multixact/members",
        "pg_twophase",
        "pg_replslot/standby",
        "pg_logical",
        "pg_commit_ts",
    ];
    let commands = [
        "info",
        "check --partial",
        "bloat chained",
        "rows chained --all",
        "history chained 0,5",
        "wal dump",
    ];
    campaign(&fixture, &files_in(&fixture, &folders), &commands);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_zheap_and_undo() {
    let fixture = Fixture::unpack("z12-tpd");
    let mut files = ["tpd_open", "churn", "tpd_pruned"].map(|name| fixture.file_of(name)).to_vec();
    files.extend(files_in(&fixture, &["pg_undo"]));
    for segment in files_in(&fixture, &["base/undo"]).into_iter().take(4) {
        // Cut to what was written, so that the damage falls on records.
        let len = fs::read(&segment).unwrap().iter().rposition(|&byte| byte != 0).unwrap_or(0);
        truncate(&segment, (len as u64 + 1).next_multiple_of(8192));
        files.push(segment);
    }
    let commands = [
        "check tpd_open churn tpd_pruned",
        "undo logs",
        "undo dump",
        "undo stats",
        "bloat --json",
        "rows tpd_open --all",
        "history tpd_open 1,1",
    ];
    campaign(&fixture, &files, &commands);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn damaged_files_of_a_zheap_crash() {
    let fixture = Fixture::unpack("z12-crash");
    let mut files = files_in(&fixture, &["pg_undo", "pg_wal"]);
    files.extend(
        fixture
            .answers("relations")
            .iter()
            .map(|one| fixture.pgdata().join(one["path"].as_str().unwrap())),
    );
    let moment = fixture.answers("moments")[7]["lsn"].as_str().unwrap().to_owned();
    let moment: &str = moment.leak();
    let commands = [
        vec!["check", "small", "docs"],
        vec!["rows", "small", "--all", "--at", moment],
        vec!["changes", "small", "docs"],
        vec!["undo", "stats"],
        vec!["history", "large", "1,5"],
    ];
    let turn = Cell::new(0);
    survive(&fixture.pgdata(), &files, 150, |_| {
        vec![commands[turn.replace(turn.get() + 1) % commands.len()].clone()]
    });
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_wal() {
    let fixture = Fixture::unpack("recovery-16");
    let commands = [
        "wal dump -n 500",
        "wal stats --by table",
        "check life",
        "rows replayed --deleted --from-wal",
        "wal stats FILE",
    ];
    campaign(&fixture, &files_in(&fixture, &["pg_wal"]), &commands);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_the_past() {
    let fixture = Fixture::unpack("recovery-16");
    let relations = ["life", "churn", "pruned", "pg_class", "pg_attribute", "pg_type"];
    let mut files = files_in(&fixture, &["pg_wal", "pg_xact"]);
    let listed = fixture.json(&[&["ls"][..], &relations].concat()).records("relation");
    files.extend(listed.iter().map(|one| fixture.pgdata().join(one["path"].as_str().unwrap())));
    let commands = [
        "rows churn --at before:742",
        "bloat --at after:823",
        "changes churn pruned",
        "changes --summary",
        "changes life churn --format undo-sql",
        "history churn 0,3",
    ];
    campaign(&fixture, &files, &commands);
}

#[test]
#[ignore = "slow: tests/run runs it"]
fn campaign_on_archives() {
    let fixture = Fixture::unpack("check-16");
    let (plain, compressed) = (fixture.scratch("base.tar"), fixture.scratch("copy.tar.zst"));
    fs::copy(archive("check-16"), &compressed).unwrap();
    zstd::stream::copy_decode(
        fs::File::open(&compressed).unwrap(),
        fs::File::create(&plain).unwrap(),
    )
    .unwrap();
    let commands =
        ["check --partial --checksums-only -D FILE", "ls -D FILE", "bloat -D FILE", "info -D FILE"];
    campaign(&fixture, &[plain, compressed], &commands);
}

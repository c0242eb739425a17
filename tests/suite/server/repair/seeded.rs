//! Several injuries at once, chosen by a seed.

use std::{
    env, fs,
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
};

use fastrand::Rng;

use super::{
    Help, options_for,
    patient::{Injured, Patient, Stop, remove},
    verdict::fingerprints,
};
use crate::{
    check::editable_cluster::PAGE,
    fixture::{flip_bit, overwrite, truncate},
    mutations::survive,
    run::text,
    support::server::Installation,
};

/// The catalogs that a connection or a query needs most.
const CATALOGS: [&str; 12] = [
    "pg_attribute",
    "pg_authid",
    "pg_class",
    "pg_class_oid_index",
    "pg_constraint",
    "pg_database",
    "pg_depend",
    "pg_index",
    "pg_namespace",
    "pg_proc",
    "pg_statistic",
    "pg_type",
];

/// Most files of a cluster matter to no table, so those that do are drawn more often.
fn choose_file(cluster: &Injured, rng: &mut Rng) -> PathBuf {
    let mut files = fingerprints(cluster.server.home());
    files.retain(|path, _| {
        path.is_file() && !path.starts_with(cluster.server.home().join("archive"))
    });
    let filenode =
        |path: &PathBuf| path.file_name()?.to_str()?.split('_').next()?.parse::<u32>().ok();
    let catalog = cluster.path(rng.choice(CATALOGS).unwrap());
    let kind = rng.u8(..10);
    let is_wanted = |path: &PathBuf| match kind {
        0..4 => filenode(path) >= Some(16384),
        4..7 => filenode(path).is_none_or(|filenode| filenode == 0),
        7 => *path == catalog || !catalog.exists(),
        _ => true,
    };
    rng.choice(files.into_keys().filter(is_wanted).collect::<Vec<_>>()).unwrap()
}

fn injure(cluster: &Injured, rng: &mut Rng) {
    let path = choose_file(cluster, rng);
    let len = path.metadata().unwrap().len();
    let start = rng.u64(..(len / PAGE as u64).max(1)) * PAGE as u64;
    let page_len = (len - start).min(PAGE as u64) as usize;
    // Without a checksum, nothing shows a changed bit, or garbage in a transaction log.
    let is_page = path
        .ancestors()
        .any(|folder| ["base", "global", "spare"].iter().any(|name| folder.ends_with(name)))
        && path.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
    let has_checksum = is_page && len > 0 && cluster.server.installation.major % 2 == 1;
    let kind = rng.u8(..6);
    println!("injury {kind} at byte {start} of {}", path.display());
    match kind {
        0 => remove(&path),
        1 => truncate(&path, start),
        2 if is_page => overwrite(&path, start, &vec![0xAB; page_len.min(rng.usize(24..PAGE))]),
        3 if has_checksum => flip_bit(&path, start + rng.u64(..page_len as u64)),
        _ => overwrite(&path, start, &vec![0; page_len]),
    }
}

fn try_seed(patient: &Patient, rng: &mut Rng) {
    let stop = rng.choice([Stop::Crash, Stop::Shutdown]).unwrap();
    let cluster = patient.copy(stop);
    (0..rng.u8(2..=5)).for_each(|_| injure(&cluster, rng));
    let helps: [&[Help]; 5] =
        [&[], &[], &[Help::Backup], &[Help::Backup, Help::RecentWal], &[Help::Archive]];
    let helps = rng.choice(helps).unwrap();
    println!("after a {stop:?}, with {helps:?}");
    let mut copy = cluster.repair(&options_for(&cluster, stop, helps).0);
    if copy.report.code == Some(2) && copy.report.stderr.contains("initdb") {
        assert!(fs::read_dir(copy.server.pgdata()).is_err());
        copy = cluster.repair(&options_for(&cluster, stop, &[Help::Initdb]).0);
    }
    assert!(matches!(copy.report.code, Some(0 | 1)), "{}", copy.report.stderr);
    copy.start();
    // Nothing can bring back a lost row that described a user's object.
    let is_beyond_repair = copy.report.records("finding").iter().any(|finding| {
        let is_in_catalog =
            finding["schema"] == "pg_catalog" || text(&finding["code"]) == "file_missing";
        is_in_catalog && finding["count"].is_null()
    });
    let broken_constraints = if is_beyond_repair { String::new() } else { copy.run_script() };
    copy.assert_report_is_true(&patient.tables);
    if !is_beyond_repair && !broken_constraints.contains("is in the rows at") {
        copy.assert_is_sound();
    }
}

/// `PGSTRATA_TEST_ROUNDS` asks for more seeds, from `PGSTRATA_TEST_SEED` on. Returns those that fail.
pub fn failing_seeds(patient: &Patient, major: u32) -> Vec<String> {
    let (first, rounds) = (number("PGSTRATA_TEST_SEED", 0), number("PGSTRATA_TEST_ROUNDS", 2));
    let fails = |&seed: &u64| {
        println!("PostgreSQL {major}: seed {seed}");
        let rng = &mut Rng::with_seed(seed * 100 + u64::from(major));
        panic::catch_unwind(AssertUnwindSafe(|| try_seed(patient, rng))).is_err()
    };
    (first..first + rounds).filter(fails).map(|seed| format!("seed {seed}")).collect()
}

/// Without checksums, the repair works with whatever the damage has made of a catalog.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn random_edits_never_break_the_repair() {
    let patient =
        Patient::new(&Installation::all().into_iter().rfind(|own| own.major % 2 == 0).unwrap());
    let cluster = patient.copy(Stop::Shutdown);
    let others = [
        "customers",
        "customers_pkey",
        "documents toast",
        "pg_xact/0000",
        "pg_multixact/offsets/0000",
    ];
    let files: Vec<_> = CATALOGS.iter().chain(&others).map(|name| cluster.path(name)).collect();
    survive(
        &cluster.server.pgdata(),
        &files,
        number("PGSTRATA_TEST_ROUNDS", 2) as u32 * 20,
        |_| vec![vec!["repair", "--dry-run"]],
    );
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap())
}

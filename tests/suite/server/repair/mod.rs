//! `repair`: a real cluster is injured, and a real server must start the copy and agree with the report.

mod faults;
mod losses;
mod patient;
mod safety;
mod seeded;
pub mod verdict;

use std::{
    env,
    ffi::OsString,
    fs,
    panic::{self, AssertUnwindSafe},
};

use self::{
    patient::{Injured, Patient, Stop},
    verdict::fingerprints,
};
use crate::support::{
    server::{Installation, Server},
    wal::segments,
};

/// What `repair` is given besides the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Help {
    /// All the WAL since `initdb`.
    Archive,
    Backup,
    /// The WAL since the backup.
    RecentWal,
    /// A sound copy from the same moment.
    Twin,
    Initdb,
}

/// What the report must say.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Loss {
    Nothing,
    Counted,
    Uncounted,
}

/// A name, the injury, and what `repair` gets. Then what it must lose, and one action that it must take.
struct Case(&'static str, Stop, fn(&Injured), &'static [Help], Loss, &'static str);

/// The options for `helps`, and the clusters that they name.
fn options_for(cluster: &Injured, stop: Stop, helps: &[Help]) -> (Vec<OsString>, Vec<Server>) {
    let (mut options, mut donors) = (Vec::new(), Vec::new());
    let (archive, backup) =
        (cluster.server.home().join("archive"), cluster.patient.backup.pgdata());
    for help in helps {
        let (option, path) = match help {
            Help::Archive => ("--wal", archive.clone()),
            Help::RecentWal => {
                let first = segments(&backup.join("pg_wal")).remove(0);
                let older = segments(&archive).into_iter().filter(|name| *name < first);
                older.for_each(|name| fs::remove_file(archive.join(name)).unwrap());
                ("--wal", archive.clone())
            }
            Help::Backup => ("--from", backup.clone()),
            Help::Twin => ("--from", donors.push_mut(cluster.patient.copy(stop).server).pgdata()),
            Help::Initdb => (
                "--from",
                donors.push_mut(Server::init(&cluster.server.installation, true)).pgdata(),
            ),
        };
        options.extend([option.into(), path.into()]);
    }
    (options, donors)
}

fn try_case(patient: &Patient, &Case(_, stop, injure, helps, loss, action): &Case) {
    let cluster = patient.copy(stop);
    injure(&cluster);
    assert!(cluster.misleads_a_server(), "the injury does no harm");
    let (options, _donors) = options_for(&cluster, stop, helps);
    let before = fingerprints(cluster.server.home());
    let mut copy = cluster.repair(&options);
    copy.report = copy.report.exits((loss != Loss::Nothing).into());
    assert_eq!(
        copy.report.record("repair_summary")["rows_lost"].is_null(),
        loss == Loss::Uncounted
    );
    assert!(copy.actions().contains(action), "no {action}");
    copy.start();
    let has_duplicates = copy.run_script().contains("is in the rows at");
    copy.assert_report_is_true(&patient.tables);
    assert!(!has_duplicates || loss == Loss::Uncounted);
    if !has_duplicates {
        copy.assert_is_sound();
    }
    assert!(fingerprints(cluster.server.home()) == before, "the original has changed");
}

/// Each major gets one form of each fault. With `PGSTRATA_TEST_REPAIRS`, it gets each form whose name has that text.
#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn each_fault_is_mended_and_the_report_is_true() {
    use faults::*;
    let (wanted, mut failed) = (env::var("PGSTRATA_TEST_REPAIRS").ok(), Vec::new());
    for installation in Installation::all() {
        let (patient, major) = (Patient::new(&installation), installation.major as usize);
        for forms in [
            PAGES,
            CONTROL_AND_WAL,
            COUNTERS,
            OUTCOMES,
            SMALL_FILES,
            SHARED_CATALOGS,
            INDEXES,
            TOAST,
            MAPS,
        ] {
            let is_wanted = |(nth, case): &(usize, &Case)| match &wanted {
                Some(text) => case.0.contains(text),
                None => *nth == major % forms.len() || nth % 8 == major % 8,
            };
            // The tests' build of 19 has no pg_resetwal.
            let can_run =
                |(_, case): &(usize, &Case)| major != 19 || !case.0.starts_with("pg_resetwal");
            for (_, case) in forms.iter().enumerate().filter(is_wanted).filter(can_run) {
                println!("PostgreSQL {major}: {}", case.0);
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| try_case(&patient, case)));
                failed.extend(outcome.is_err().then(|| (major, case.0.to_owned())));
            }
        }
        failed.extend(
            seeded::failing_seeds(&patient, installation.major)
                .into_iter()
                .map(|seed| (major, seed)),
        );
    }
    assert!(failed.is_empty(), "{failed:#?}");
}

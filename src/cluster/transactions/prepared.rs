//! The transactions that were prepared at the last checkpoint.

use std::{collections::HashSet, io};

use crate::{
    dialect::Dialect,
    finding::{Code, Defect, Journal},
    format::twophase::{self, TwoPhaseState},
    source::{Source, join},
    types::Xid,
};

const FOLDER: &str = "pg_twophase";

/// Room for several million subtransactions or locks.
const FILE_LIMIT: u64 = 32 << 20;

#[derive(Default)]
pub struct Prepared {
    pub states: Vec<TwoPhaseState>,
    /// With their subtransactions.
    xids: HashSet<Xid>,
    /// Whether every other xid is sure not to be prepared.
    pub is_complete: bool,
}

impl Prepared {
    pub fn read(source: &dyn Source, dialect: Dialect, may_exist: bool, journal: &Journal) -> Self {
        let mut prepared = Self { is_complete: true, ..Self::default() };
        let mut names = source.list(FOLDER).unwrap_or_else(|error| {
            prepared.is_complete = !may_exist;
            if error.kind() != io::ErrorKind::NotFound {
                journal.report(Defect::from_io(&error).in_file(source.describe(FOLDER)));
            } else if may_exist {
                journal.note(format!(
                    "{} is missing, so prepared transactions cannot be told.",
                    source.describe(FOLDER)
                ));
            }
            Vec::new()
        });
        names.sort();
        for (name, xid) in
            names.iter().filter_map(|name| Some((name, twophase::xid_in_name(name)?)))
        {
            let path = join(FOLDER, name);
            prepared.xids.insert(xid);
            let state = source
                .read_up_to(&path, FILE_LIMIT)
                .map_err(|error| Defect::from_io(&error))
                .and_then(|file| {
                    TwoPhaseState::read(&file, dialect)
                        .map_err(|defect| defect.recoded(Code::TwoPhaseDamaged))
                });
            match state {
                Ok(state) => {
                    prepared.xids.extend(&state.subxacts);
                    prepared.states.push(state);
                }
                // It was committed or rolled back between the listing and now.
                Err(defect) if defect.code() == Code::FileMissing => {}
                Err(defect) => {
                    prepared.is_complete = false;
                    journal.report(defect.in_file(source.describe(&path)));
                }
            }
        }
        prepared
    }

    pub fn contains(&self, xid: Xid) -> bool {
        self.xids.contains(&xid)
    }
}

//! The transactions that were prepared at the last checkpoint.

use std::{collections::HashSet, io};

use crate::{
    base::{
        dialect::Dialect,
        finding::Code,
        sort::Sort,
        types::{Oid, TimestampTz, Xid},
    },
    cluster::Storage,
    format::twophase::{self, FOLDER, TwoPhaseState},
    server::{ReaderPool, ServerError},
    source::join,
};

/// Room for several million subtransactions or locks.
const MAX_FILE_LEN: u64 = 32 << 20;

/// The transactions that PREPARE TRANSACTION has left waiting for a commit or a rollback.
#[derive(Default)]
pub struct PreparedTransactions {
    pub states: Vec<TwoPhaseState>,
    /// The xids of the prepared transactions and of their subtransactions.
    xids: HashSet<Xid>,
    /// Whether every other xid is sure not to be prepared.
    pub is_complete: bool,
}

impl PreparedTransactions {
    /// Reads `pg_twophase`, and reports damaged files. `may_exist` is false if
    /// `max_prepared_transactions` is zero, and then a missing folder hides nothing.
    pub fn read(storage: &Storage, dialect: Dialect, may_exist: bool) -> Self {
        let mut prepared = Self { is_complete: true, ..Self::default() };
        let mut names = storage.list_or_report(FOLDER).unwrap_or_else(|error| {
            prepared.is_complete = !may_exist;
            if may_exist && error.kind() == io::ErrorKind::NotFound {
                storage.journal.note(format!(
                    "{} is missing, so it is unknown which transactions are prepared.",
                    storage.source.describe(FOLDER)
                ));
            }
            Vec::new()
        });
        names.order();
        for (name, xid) in
            names.iter().filter_map(|name| Some((name, twophase::xid_in_name(name)?)))
        {
            let path = join(FOLDER, name);
            prepared.xids.insert(xid);
            let state = storage.source.parse(&path, MAX_FILE_LEN, Code::TwoPhaseDamaged, |file| {
                TwoPhaseState::read(file, dialect)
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
                    storage.report(&path, defect);
                }
            }
        }
        prepared
    }

    /// Reads a server's `pg_prepared_xacts`. That view does not list subtransactions.
    pub fn query(readers: &ReaderPool) -> Result<Self, ServerError> {
        let rows = readers.query(
            "SELECT transaction::text::int8, coalesce(d.oid, 0), convert_to(gid, getdatabaseencoding()),
                 (extract(epoch FROM prepared - '2000-01-01Z') * 1e6)::int8
             FROM pg_prepared_xacts LEFT JOIN pg_database d ON datname = database ORDER BY 1",
            &[],
        )?;
        let state = |row: &postgres::Row| TwoPhaseState {
            xid: Xid(row.get::<_, i64>(0) as u32),
            database: Oid(row.get(1)),
            gid: row.get(2),
            prepared_at: TimestampTz(row.get(3)).time(),
            subxacts: Vec::new(),
        };
        let states: Vec<_> = rows.iter().map(state).collect();
        Ok(Self { xids: states.iter().map(|state| state.xid).collect(), states, is_complete: true })
    }

    /// Whether `xid` is a prepared transaction, or a known subtransaction of one.
    pub fn contains(&self, xid: Xid) -> bool {
        self.xids.contains(&xid)
    }
}

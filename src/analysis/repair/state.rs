//! What all the steps of one repair share.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use foldhash::HashMap;

use super::{
    clues::{DistrustedPages, XidClues},
    copy::VirtualCopy,
    donors::Donor,
    original::Original,
    report::RepairPlan,
};
use crate::base::types::{BlockNumber, Locator, Lsn, Oid};

/// What the repair knows of one relation's main fork.
#[derive(Default)]
pub struct FileProgress {
    pub is_surveyed: bool,
    /// The pages of zeros of which nothing shows whether they ever had rows.
    pub zeros: Vec<Range<BlockNumber>>,
    /// The pages that are known to be lost, although `check` cannot see that in the copy.
    pub lost: Vec<Range<BlockNumber>>,
    /// Whether the file was missing or cut short, and nothing shows how long it was.
    pub has_unknown_end: bool,
    /// Whether the WAL or a current donor shows how long the file is.
    pub has_proven_end: bool,
    /// Whether its pages were compared with the WAL and the donors because of a finding.
    pub was_compared: bool,
    /// Whether that showed every page to be right.
    pub is_proven: bool,
    /// How often it has been mended by means that lose something.
    pub times_mended: u8,
    /// Whether it is an index that waits for the script, so that its findings do not count.
    pub is_invalidated: bool,
}

/// What the script must do in one database.
#[derive(Default)]
pub struct DatabaseTasks {
    pub name: Option<String>,
    /// Each by its OID, with its name for a comment.
    pub indexes: BTreeMap<Oid, String>,
    /// The tables that have lost rows or values.
    pub tables: BTreeMap<Oid, String>,
    /// The sequences that were made again, and those that may be behind their tables.
    pub sequences: BTreeMap<Oid, String>,
    pub old_sequences: BTreeMap<Oid, String>,
    /// The columns that now have a NULL although they are `NOT NULL`: a table's OID, and an attnum.
    pub nullable_columns: BTreeSet<(Oid, usize)>,
    /// Whether any table may have lost rows.
    pub checks_all_tables: bool,
    pub has_lost_statistics: bool,
    /// Whether all its files are lost.
    pub is_lost: bool,
}

/// What the indexes of a catalog have of one row: the stored bytes of each key column, by its name.
pub type IndexKeys = BTreeMap<String, Vec<u8>>;

/// A repair in progress.
pub struct Repair<'a> {
    pub original: &'a Original<'a>,
    pub donors: &'a [Donor<'a>],
    pub memory: u64,
    pub copy: VirtualCopy,
    pub plan: RepairPlan,
    pub files: HashMap<Locator, FileProgress>,
    pub tasks: BTreeMap<Oid, DatabaseTasks>,
    pub clues: XidClues,
    /// The pages of `pg_xact` that the WAL, a donor or hint bits contradict.
    pub distrusted_status_pages: DistrustedPages,
    /// The highest LSN of a sound page, and that of a logged relation's.
    pub highest_lsn: Lsn,
    pub highest_logged_lsn: Lsn,
    /// The highest OID that was seen in use.
    pub highest_oid: Oid,
    /// The shared catalogs that have lost rows, and still lack the rows that a server needs.
    pub incomplete_shared: BTreeSet<Oid>,
    pub has_shared_damage: bool,
    /// A database that accepts connections, and a superuser.
    pub login: Option<(String, String)>,
    /// Each `pg_class` that has lost pages, and still lacks the rows of the relations that users made.
    pub incomplete_classes: BTreeSet<Locator>,
    /// For those catalogs, what their indexes had of each OID.
    pub index_keys: BTreeMap<Locator, BTreeMap<Oid, IndexKeys>>,
}

impl<'a> Repair<'a> {
    /// Starts from the original's files.
    pub fn new(original: &'a Original<'a>, donors: &'a [Donor<'a>], memory: u64) -> Self {
        Self {
            original,
            donors,
            memory,
            copy: VirtualCopy::of(&original.cluster.directory),
            plan: RepairPlan::default(),
            files: HashMap::default(),
            tasks: BTreeMap::new(),
            clues: XidClues::default(),
            distrusted_status_pages: DistrustedPages::default(),
            highest_lsn: Lsn(0),
            highest_logged_lsn: Lsn(0),
            highest_oid: Oid(0),
            incomplete_shared: BTreeSet::new(),
            has_shared_damage: false,
            login: None,
            index_keys: BTreeMap::new(),
            incomplete_classes: BTreeSet::new(),
        }
    }

    /// What is known of a file.
    pub fn file(&mut self, file: Locator) -> &mut FileProgress {
        self.files.entry(file).or_default()
    }

    /// The donors that are copies of the same cluster, the newest first.
    pub fn own_donors(&self) -> Vec<&'a Donor<'a>> {
        let mut own: Vec<_> =
            self.donors.iter().filter(|donor| donor.why_foreign.is_none()).collect();
        own.sort_by_key(|donor| std::cmp::Reverse(donor.since()));
        own
    }

    /// Whether the pages are from different moments, so that they may disagree anywhere.
    pub fn has_mixed_moments(&self) -> bool {
        match self.original.replay() {
            Some(replay) => self.highest_logged_lsn > replay.summary.end_lsn,
            None => {
                self.original.was_reset_after_crash()
                    || self.original.lacks_wal()
                        && self
                            .original
                            .moment()
                            .is_some_and(|moment| self.highest_logged_lsn > moment.redo)
            }
        }
    }
}

//! The WAL that a command works on, with the range and the filter that the user chose.

use std::sync::OnceLock;

use super::{
    filter::{RecordConditions, RecordFilter},
    period::{self, WalBounds},
};
use crate::{
    base::{
        progress::Progress,
        types::{Count, Locator, Lsn, LsnRange},
    },
    cluster::{
        Cluster, Input,
        wal::{NamedRelation, RelationNames},
    },
    datadir::JobError,
    wal::{Wal, WalCoverage, WalRequest},
};

/// Opened WAL, the part of it that the user chose, and the means to name its relations.
pub struct WalScope {
    pub(super) wal: Wal,
    pub(super) cluster: Option<Cluster>,
    /// Read on first use. Statistics by record type need no catalog, and must not report damage to
    /// one.
    pub(super) names: OnceLock<RelationNames>,
    searches_wal: bool,
    pub(super) range: LsnRange,
    pub(super) filter: RecordFilter,
}

impl WalScope {
    /// Opens the WAL, and checks the bounds and conditions against it. With `searches_wal`, names
    /// are also looked for in the WAL itself.
    pub fn open(
        input: &Input,
        request: WalRequest,
        bounds: &WalBounds,
        conditions: RecordConditions,
        searches_wal: bool,
    ) -> Result<Self, JobError> {
        let is_followed = request.is_followed;
        let (wal, cluster) = input.open_wal(request)?;
        let range = LsnRange {
            start_lsn: bounds.start.unwrap_or_default(),
            end_lsn: bounds.end.unwrap_or(Lsn(u64::MAX)),
        };
        let extent = wal.extent();
        let unsuitable = |cause: &str, advice| JobError::Unsuitable {
            name: [("--start", bounds.start), ("--end", bounds.end)]
                .iter()
                .filter_map(|(flag, lsn)| Some(format!("{flag} {}", (*lsn)?)))
                .collect::<Vec<_>>()
                .join(" "),
            cause: cause.into(),
            advice,
        };
        if range.start_lsn > range.end_lsn {
            return Err(unsuitable("ends before it starts", "Swap the two.".into()));
        }
        if range.end_lsn < extent.start_lsn || range.start_lsn > wal.end_of_files() && !is_followed
        {
            return Err(unsuitable("is outside this WAL", format!("Its segments cover {extent}.")));
        }
        if bounds.start.is_some_and(|start| start < extent.start_lsn) {
            input
                .journal
                .note(format!("The WAL starts at {}, which is after --start.", extent.start_lsn));
        }
        let range = period::narrow(&wal, range, bounds, input.progress)?;
        let mut subject = Self {
            wal,
            cluster,
            names: OnceLock::new(),
            searches_wal,
            range,
            filter: RecordFilter::default(),
        };
        subject.filter = subject.new_filter(conditions, input)?;
        Ok(subject)
    }

    /// Turns the names in `conditions` into a filter for this WAL. Fails if a name is not known.
    pub fn new_filter(
        &self,
        conditions: RecordConditions,
        input: &Input,
    ) -> Result<RecordFilter, JobError> {
        RecordFilter::new(conditions, &self.wal, &|| self.names(), input)
    }

    /// The LSNs that the segments cover, whatever range was chosen.
    pub fn extent(&self) -> LsnRange {
        self.wal.extent()
    }

    /// Reads the catalogs on the first call.
    pub(super) fn names(&self) -> &RelationNames {
        self.names.get_or_init(|| RelationNames::new(self.cluster.as_ref(), self.searches_wal))
    }

    /// Without catalogs, every name must come from the WAL. This does that search now, so that its
    /// progress can be shown.
    pub fn prepare_names(&self, progress: &dyn Progress) {
        if !self.names().has_catalogs() {
            self.names().search(&self.wal, progress);
        }
    }

    /// The relation that a file belongs to. An unknown file may start a search of all the WAL.
    pub fn name_of(&self, locator: Locator) -> NamedRelation {
        let oid = (!locator.is_undo()).then(|| self.names().relation_of(locator, &self.wal));
        self.names().describe(locator.reldatabase, oid.flatten())
    }

    /// Starts a stage of progress that reads the chosen range.
    pub(super) fn begin(&self, stage: &'static str, progress: &dyn Progress) {
        progress.begin(stage, self.wal.len_within(self.range));
    }

    /// Tells the user that this many files have no name, and how names might be found.
    pub(super) fn note_unnamed(&self, files: usize) {
        let advice = match (self.names().has_catalogs(), self.searches_wal) {
            (false, _) => "Give the data directory with -D, so that its catalogs can be read",
            (true, false) => "Leave out --quick to search the WAL for names too",
            (true, true) => "The pg_class row is no longer in the catalogs or in this WAL",
        };
        self.wal.journal.note(format!(
            "No name is known for {}, shown as TABLESPACE/DATABASE/FILE. {advice}.",
            Count(files, "file")
        ));
    }

    /// Tells the user why there is no output. `what` is "record" or "image".
    pub(super) fn note_nothing(&self, coverage: &WalCoverage, what: &str) {
        self.wal.journal.note(match coverage.extent {
            Some(extent) => format!("In the WAL from {extent}, no {what} matches."),
            None => {
                format!("There is no whole record from {}.", self.range.within(self.wal.extent()))
            }
        });
    }
}

//! x

use std::sync::OnceLock;

use super::{
    filter::{Conditions, Filter},
    period::{self, Bounds},
};
use crate::{
    base::{
        progress::Progress,
        types::{Count, Locator, Lsn, LsnRange},
    },
    cluster::{
        Cluster, Input,
        wal::{Named, Names},
    },
    datadir::JobError,
    wal::{Wal, WalCoverage, WalRequest},
};

pub struct Subject {
    pub(super) wal: Wal,
    pub(super) cluster: Option<Cluster>,
    /// Statistics by type need no catalog, and must not speak of what is wrong with one.
    pub(super) names: OnceLock<Names>,
    searches_wal: bool,
    pub(super) range: LsnRange,
    pub(super) filter: Filter,
}

impl Subject {
    /// With `searches_wal`, names are also looked for in the WAL itself.
    pub fn open(
        input: &Input,
        request: WalRequest,
        bounds: &Bounds,
        conditions: Conditions,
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
            input.journal.note(format!("These segments start only at {}.", extent.start_lsn));
        }
        let range = period::narrow(&wal, range, bounds, input.progress);
        let mut subject = Self {
            wal,
            cluster,
            names: OnceLock::new(),
            searches_wal,
            range,
            filter: Filter::default(),
        };
        subject.filter = subject.new_filter(conditions, input)?;
        Ok(subject)
    }

    /// Turns the names in `conditions` into a filter for this WAL. Fails if a name is not known.
    pub fn new_filter(&self, conditions: Conditions, input: &Input) -> Result<Filter, JobError> {
        Filter::new(conditions, &self.wal, &|| self.names(), input)
    }

    pub fn extent(&self) -> LsnRange {
        self.wal.extent()
    }

    pub(super) fn names(&self) -> &Names {
        self.names.get_or_init(|| Names::new(self.cluster.as_ref(), self.searches_wal))
    }

    /// Without catalogs every name is in the WAL, so the search is better watched than waited for.
    pub fn prepare_names(&self, progress: &dyn Progress) {
        if !self.names().has_catalogs() {
            self.names().search(&self.wal, progress);
        }
    }

    pub fn name_of(&self, locator: Locator) -> Named {
        let oid = (!locator.is_undo()).then(|| self.names().relation_of(locator, &self.wal));
        self.names().describe(locator.reldatabase, oid.flatten())
    }

    pub(super) fn begin(&self, stage: &'static str, progress: &dyn Progress) {
        progress.begin(stage, self.wal.len_within(self.range));
    }

    pub(super) fn note_unnamed(&self, files: usize) {
        let advice = match (self.names().has_catalogs(), self.searches_wal) {
            (false, _) => "-D can name the cluster, whose catalogs know more",
            (true, false) => "Without --quick, the WAL is searched too",
            (true, true) => "Neither the catalogs nor this WAL still have the row of pg_class",
        };
        self.wal.journal.note(format!(
            "No name is known for {}, shown as TABLESPACE/DATABASE/FILE. {advice}.",
            Count(files, "file")
        ));
    }

    pub(super) fn note_nothing(&self, coverage: &WalCoverage, what: &str) {
        self.wal.journal.note(match coverage.extent {
            Some(extent) => format!("From {extent}, no {what} matches."),
            None => {
                format!("There is no whole record from {}.", self.range.within(self.wal.extent()))
            }
        });
    }
}

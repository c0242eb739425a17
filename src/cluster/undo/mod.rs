//! A zheap cluster's undo logs: which logs exist, and which part of each is valid.

mod amounts;
mod damage;
mod reader;
mod retention;
mod stream;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ops::Range,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

pub use reader::{ChainEnd, UndoReader};
pub use stream::UndoTransaction;

use super::{Persistence, Storage};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Journal},
        sort::Sort,
        types::{FullXid, Lsn, Oid, UndoPtr, Xid},
    },
    datadir::{Checksums, JobError, Trust, layout::undo_folder},
    format::{
        control::Checkpoint,
        page::BLOCK_SIZE,
        zheap::undo_log::{self, CHECKPOINT_FOLDER, SEGMENT_LEN, UndoLogMeta, UndoSegmentName},
    },
    recovery::{Replay, WrittenUndo},
    source::{ForkSegment, Source, SourceOptions, join},
};

/// Room for every connection of a very large server to have several logs.
const MAX_CHECKPOINT_LEN: u64 = 16 << 20;

/// One undo log, with its segment files in order.
pub struct UndoLog {
    pub number: u32,
    /// The log's pointers at the end of the replay, or else at the last checkpoint. `None` if only
    /// segment files show that the log exists.
    pub meta: Option<UndoLogMeta>,
    folder: String,
    pub segments: Vec<ForkSegment>,
    /// The part that the replay wrote. Its records need not be made to count them.
    written: Option<WrittenUndo>,
}

impl UndoLog {
    /// The persistence of the tables whose undo the log holds. `None` without `meta`.
    pub fn persistence(&self) -> Option<Persistence> {
        [Persistence::Permanent, Persistence::Unlogged, Persistence::Temporary]
            .get(self.meta?.persistence as usize)
            .copied()
    }

    /// The valid offsets: from the discard pointer to the insert pointer. If those are unknown, all
    /// offsets that the segment files hold.
    pub fn extent(&self) -> Range<u64> {
        match (self.meta, self.segments.first(), self.segments.last()) {
            (Some(meta), ..) => {
                meta.discard.min(UndoPtr::LOG_LEN)..meta.insert.min(UndoPtr::LOG_LEN)
            }
            (None, Some(first), Some(last)) => {
                undo_log::start_of(first.blocks.start)..undo_log::start_of(last.blocks.end)
            }
            _ => 0..0,
        }
    }

    /// The path of the segment that holds `offset`.
    pub fn path_at(&self, offset: u64) -> String {
        join(&self.folder, &UndoSegmentName::holding(self.number, offset).to_string())
    }
}

/// All the undo logs of a zheap cluster, or one lone undo segment.
pub struct Undo {
    source: Arc<dyn Source>,
    pub journal: Arc<Journal>,
    trust: Trust,
    /// By log number.
    pub logs: BTreeMap<u32, UndoLog>,
    /// Whether a checkpoint file in `pg_undo` was read.
    pub has_checkpoint: bool,
    /// Logs with lower numbers are wholly discarded.
    low_logno: u32,
    /// The oldest transaction that still has undo. Every snapshot sees the changes of older
    /// transactions.
    pub oldest_with_undo: Option<FullXid>,
    oldest_transactions: OnceLock<Vec<Xid>>,
    /// The defects that have been reported, so that each is reported only once.
    reported: Mutex<HashSet<(Code, UndoPtr)>>,
}

impl Undo {
    fn empty(source: Arc<dyn Source>, trust: Trust, journal: &Arc<Journal>) -> Self {
        Self {
            source,
            journal: journal.clone(),
            trust,
            logs: BTreeMap::new(),
            has_checkpoint: false,
            low_logno: 0,
            oldest_with_undo: None,
            oldest_transactions: OnceLock::new(),
            reported: Mutex::default(),
        }
    }

    /// Reads the file that `checkpoint` wrote in `pg_undo`, and lists the segment files of every
    /// log. A `replay` brings the logs to its own end.
    pub(super) fn open(
        storage: &Storage,
        dialect: Dialect,
        checkpoint: Option<Checkpoint>,
        replay: Option<&Replay>,
    ) -> Self {
        let mut undo = Self::empty(storage.source.clone(), storage.trust, &storage.journal);
        let moment = replay.map(|replay| replay.transactions.moment).or(checkpoint);
        undo.oldest_with_undo = moment.and_then(|moment| moment.oldest_xid_having_undo);
        let mut metas = BTreeMap::new();
        if let Some((low_logno, logs)) =
            undo.read_checkpoint(checkpoint.map(|checkpoint| checkpoint.redo))
        {
            (undo.has_checkpoint, undo.low_logno) = (true, low_logno);
            metas.extend((low_logno..=u32::MAX).zip(logs));
        }
        let numbers: BTreeSet<_> = metas
            .keys()
            .copied()
            .chain(replay.iter().flat_map(|replay| replay.undo_logs()))
            .collect();
        for number in numbers {
            let stored = metas.get(&number).copied();
            if let Some(meta) = replay.map_or(stored, |replay| replay.undo_log(number, stored)) {
                let folder = undo_folder(meta.tablespace, dialect);
                let written = replay.and_then(|replay| replay.written_undo(number));
                undo.logs.insert(
                    number,
                    UndoLog { number, meta: Some(meta), folder, segments: Vec::new(), written },
                );
            }
        }
        let folders =
            undo.logs.values().map(|log| log.folder.clone()).chain([undo_folder(Oid(0), dialect)]);
        for folder in folders.collect::<BTreeSet<_>>() {
            let names = storage.list_or_report(&folder).unwrap_or_default();
            let mut names: Vec<_> =
                names.iter().filter_map(|name| UndoSegmentName::parse(name)).collect();
            names.order();
            names.into_iter().for_each(|name| undo.add_segment(&folder, name));
        }
        undo
    }

    /// Opens one segment file that is in no data directory. No checkpoint tells which part of it is
    /// valid.
    pub fn lone(path: &Path, options: SourceOptions) -> Result<Self, JobError> {
        let name = path.file_name().and_then(|name| UndoSegmentName::parse(name.to_str()?)).ok_or_else(|| JobError::Unsuitable {
            name: path.display().to_string(),
            cause: "does not have the name of an undo segment".into(),
            advice: "Give the file the name that it had on the server, such as 000001.0000100000. The name tells its position in the log.".into(),
        })?;
        let source: Arc<dyn Source> =
            Arc::new(options.directory(path.parent().unwrap_or(Path::new(""))));
        source
            .open(&name.to_string())
            .map_err(|cause| JobError::from_io(path.display().to_string(), cause))?;
        let mut undo =
            Self::empty(source, Trust::of_lone_file(Checksums::Unknown), options.journal);
        undo.add_segment("", name);
        options.journal.note(format!(
            "{} is outside a data directory, so its discard and insert pointers are unknown. Some records may be discarded ones, \
             or left from before the file was recycled.",
            path.display()
        ));
        Ok(undo)
    }

    fn add_segment(&mut self, folder: &str, name: UndoSegmentName) {
        let path = join(folder, &name.to_string());
        let len = self.source.stat(&path).map_or(SEGMENT_LEN, |stat| stat.len.min(SEGMENT_LEN));
        let first = undo_log::block_of(name.start);
        let unlisted = || UndoLog {
            number: name.log,
            meta: None,
            folder: folder.into(),
            segments: Vec::new(),
            written: None,
        };
        let log = self.logs.entry(name.log).or_insert_with(unlisted);
        if log.folder == folder && len >= BLOCK_SIZE as u64 {
            log.segments.push(ForkSegment { path, blocks: first..first + undo_log::block_of(len) });
        }
    }

    /// Reads the file in `pg_undo` that is named after `redo`, or else the newest one. Returns the
    /// number of its first log, and the pointers of each log.
    fn read_checkpoint(&self, redo: Option<Lsn>) -> Option<(u32, Vec<UndoLogMeta>)> {
        let wanted = redo.map(undo_log::checkpoint_name);
        let names = self.source.list(CHECKPOINT_FOLDER).unwrap_or_default().into_iter();
        let names = names.filter(|name| name.len() == 16 && u64::from_str_radix(name, 16).is_ok());
        let Some(name) = names.max_by_key(|name| (Some(name) == wanted.as_ref(), name.clone()))
        else {
            let folder = self.source.describe(CHECKPOINT_FOLDER);
            self.journal.note(format!(
                "{folder} has no checkpoint file, so it is unknown which undo records are still valid."
            ));
            return None;
        };
        let path = join(CHECKPOINT_FOLDER, &name);
        if Some(&name) != wanted.as_ref() {
            self.journal.note(format!(
                "Undo pointers are from {}, which may not belong to the last checkpoint.",
                self.source.describe(&path)
            ));
        }
        let logs =
            self.source.parse(&path, MAX_CHECKPOINT_LEN, Code::UndoCheckpointDamaged, |file| {
                undo_log::read_checkpoint(file)
            });
        logs.map_err(|defect| self.journal.report(defect.in_file(self.source.describe(&path)))).ok()
    }

    /// Makes undo quick to read in any order.
    pub fn prefetch(&self) {
        let segments = self.logs.values().flat_map(|log| &log.segments);
        self.source.prefetch(&segments.map(|segment| segment.path.clone()).collect::<Vec<_>>());
    }

    /// Whether the record at `pointer` has been discarded. `None` for a log that no checkpoint
    /// describes.
    pub fn is_discarded(&self, pointer: UndoPtr) -> Option<bool> {
        if pointer.log() < self.low_logno {
            return Some(true);
        }
        Some(pointer.offset() < self.logs.get(&pointer.log())?.meta?.discard)
    }
}

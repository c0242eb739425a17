//! A zheap cluster's undo logs: which there are, and which part of each is valid.

mod damage;
mod reader;
mod stream;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::Range,
    path::Path,
    sync::{Arc, Mutex},
};

pub use reader::{ChainEnd, UndoReader};
pub use stream::UndoTransaction;

use super::{Persistence, Storage};
use crate::{
    base::{
        dialect::Dialect,
        finding::{Code, Defect, Finding, Journal, defect},
        types::{FullXid, Lsn, Oid, UndoPtr},
    },
    datadir::{Activity, Checksums, JobError, Trust, layout::tablespace_path},
    format::{
        control::Checkpoint,
        page::BLOCK_SIZE,
        zheap::undo_log::{self, LogMeta, SEGMENT_LEN, SegmentName},
    },
    source::{Segment, Source, SourceOptions, join},
};

const CHECKPOINT_FOLDER: &str = "pg_undo";

/// Room for every connection of a very large server to have several logs.
const MAX_CHECKPOINT_LEN: u64 = 16 << 20;

pub struct UndoLog {
    pub number: u32,
    /// As of the last checkpoint. `None` when only the files tell of this log.
    pub meta: Option<LogMeta>,
    folder: String,
    pub segments: Vec<Segment>,
}

impl UndoLog {
    pub fn persistence(&self) -> Option<Persistence> {
        [Persistence::Permanent, Persistence::Unlogged, Persistence::Temporary]
            .get(self.meta?.persistence as usize)
            .copied()
    }

    /// From the discard pointer to the insert pointer; or without them, all that the files hold.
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

    fn path_at(&self, offset: u64) -> String {
        join(&self.folder, &SegmentName::holding(self.number, offset).to_string())
    }
}

pub struct Undo {
    source: Arc<dyn Source>,
    pub journal: Arc<Journal>,
    trust: Trust,
    pub logs: BTreeMap<u32, UndoLog>,
    pub has_checkpoint: bool,
    /// Logs with lower numbers are wholly discarded.
    low_logno: u32,
    /// Older transactions have no undo, and all see their changes.
    pub oldest_with_undo: Option<FullXid>,
    reported: Mutex<BTreeSet<(Code, UndoPtr)>>,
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
            reported: Mutex::default(),
        }
    }

    pub(super) fn open(
        storage: &Storage,
        dialect: Dialect,
        checkpoint: Option<Checkpoint>,
    ) -> Self {
        let mut undo = Self::empty(storage.source.clone(), storage.trust, &storage.journal);
        undo.oldest_with_undo = checkpoint.and_then(|checkpoint| checkpoint.oldest_xid_having_undo);
        if let Some((low_logno, metas)) =
            undo.read_checkpoint(checkpoint.map(|checkpoint| checkpoint.redo))
        {
            (undo.has_checkpoint, undo.low_logno) = (true, low_logno);
            for (number, meta) in (low_logno..=u32::MAX).zip(metas) {
                let folder = undo_folder(meta.tablespace, dialect);
                undo.logs.insert(
                    number,
                    UndoLog { number, meta: Some(meta), folder, segments: Vec::new() },
                );
            }
        }
        let folders =
            undo.logs.values().map(|log| log.folder.clone()).chain([undo_folder(Oid(0), dialect)]);
        for folder in folders.collect::<BTreeSet<_>>() {
            let names = storage.list_or_report(&folder).unwrap_or_default();
            let names: BTreeSet<_> =
                names.iter().filter_map(|name| SegmentName::parse(name)).collect();
            names.into_iter().for_each(|name| undo.add_segment(&folder, name));
        }
        undo
    }

    /// Segment files by themselves, with no checkpoint to say which part of them is valid.
    pub fn lone(path: &Path, options: SourceOptions) -> Result<Self, JobError> {
        let name = path.file_name().and_then(|name| SegmentName::parse(name.to_str()?)).ok_or_else(|| JobError::Unsuitable {
            name: path.display().to_string(),
            cause: "is not named as an undo segment".into(),
            advice: "Keep the server's name for it, such as 000001.0000100000: the name is its place in the log.".into(),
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
            "{} is in no data directory, so its discard and insert pointers are unknown. Some records may be discarded ones, \
             or left from before the file was recycled.",
            path.display()
        ));
        Ok(undo)
    }

    fn add_segment(&mut self, folder: &str, name: SegmentName) {
        let path = join(folder, &name.to_string());
        let len = self.source.stat(&path).map_or(SEGMENT_LEN, |stat| stat.len.min(SEGMENT_LEN));
        let first = undo_log::block_of(name.start);
        let unlisted = || UndoLog {
            number: name.log,
            meta: None,
            folder: folder.into(),
            segments: Vec::new(),
        };
        let log = self.logs.entry(name.log).or_insert_with(unlisted);
        if log.folder == folder && len >= BLOCK_SIZE as u64 {
            log.segments.push(Segment { path, blocks: first..first + undo_log::block_of(len) });
        }
    }

    /// The file of the checkpoint that `pg_control` names, or failing that the newest.
    fn read_checkpoint(&self, redo: Option<Lsn>) -> Option<(u32, Vec<LogMeta>)> {
        let wanted = redo.map(|redo| format!("{:016X}", redo.0));
        let names = self.source.list(CHECKPOINT_FOLDER).unwrap_or_default().into_iter();
        let names = names.filter(|name| name.len() == 16 && u64::from_str_radix(name, 16).is_ok());
        let Some(name) = names.max_by_key(|name| (Some(name) == wanted.as_ref(), name.clone()))
        else {
            let folder = self.source.describe(CHECKPOINT_FOLDER);
            self.journal.note(format!(
                "{folder} has no checkpoint file, so which undo is still valid is unknown."
            ));
            return None;
        };
        let path = join(CHECKPOINT_FOLDER, &name);
        if Some(&name) != wanted.as_ref() {
            self.journal.note(format!(
                "Undo pointers are from {}, which may not be the last checkpoint's.",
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

    /// Whether a record is gone for good. `None` for a log that no checkpoint describes.
    pub fn is_discarded(&self, pointer: UndoPtr) -> Option<bool> {
        if pointer.log() < self.low_logno {
            return Some(true);
        }
        Some(pointer.offset() < self.logs.get(&pointer.log())?.meta?.discard)
    }
}

fn undo_folder(tablespace: Oid, dialect: Dialect) -> String {
    join(
        &tablespace.valid().map_or_else(|| "base".into(), |oid| tablespace_path(oid, dialect)),
        "undo",
    )
}

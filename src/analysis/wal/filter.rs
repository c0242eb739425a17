//! Which records are wanted.

use crate::{
    analysis::inspect::BlockRange,
    base::{
        sort::Sort,
        types::{Fork, Locator, Oid, Xid, printable},
    },
    cluster::{
        Input,
        wal::{FileSet, RelationNames},
    },
    datadir::JobError,
    format::wal::{
        data::storage::files_in_main_data,
        kind::{Rmgr, WalRecordType},
        record::{BlockRef, WalRecord},
    },
    wal::Wal,
};

/// The conditions as the user gave them. A record must meet every condition that is set. In a list,
/// one match is enough.
#[derive(Default)]
pub struct RecordConditions {
    pub xids: Vec<Xid>,
    /// Each is `RMGR` or `RMGR/TYPE`.
    pub types: Vec<String>,
    pub relations: Vec<String>,
    pub blocks: Option<BlockRange>,
    pub fork: Option<Fork>,
    pub only_images: bool,
}

/// [`RecordConditions`] with their names looked up, ready to test records. The default passes every
/// record.
#[derive(Default)]
pub struct RecordFilter {
    conditions: RecordConditions,
    /// Whether each record type is wanted, by [`WalRecordType::index`].
    types: Option<Vec<bool>>,
    database: Option<Oid>,
    files: Option<FileSet>,
    filters_blocks: bool,
    is_set: bool,
}

impl RecordFilter {
    /// Fails if a database, a relation or a record type is not known. `names` is called only if a
    /// name must be looked up.
    pub(super) fn new<'a>(
        conditions: RecordConditions,
        wal: &Wal,
        names: &dyn Fn() -> &'a RelationNames,
        input: &Input,
    ) -> Result<Self, JobError> {
        let progress = input.progress;
        let database = input
            .dbname
            .as_ref()
            .map(|name| names().find_database(name, wal, progress))
            .transpose()?;
        let mut files = None::<FileSet>;
        for text in &conditions.relations {
            files.get_or_insert_default().extend(names().find_files(text, wal, progress)?);
        }
        let types = (!conditions.types.is_empty())
            .then(|| types_named(&conditions.types, wal))
            .transpose()?;
        let filters_blocks =
            conditions.blocks.is_some() || conditions.fork.is_some() || conditions.only_images;
        let is_set = filters_blocks
            || files.is_some()
            || database.is_some()
            || types.is_some()
            || !conditions.xids.is_empty();
        Ok(Self { conditions, types, database, files, filters_blocks, is_set })
    }

    /// Looks up the relations again. A truncation gives a relation a new file, and a table can get
    /// new partitions.
    pub fn catch_up(&mut self, names: &RelationNames, wal: &Wal) {
        for text in &self.conditions.relations {
            self.files
                .get_or_insert_default()
                .extend(names.find_files(text, wal, &()).unwrap_or_default());
        }
    }

    /// Whether the record meets all the conditions.
    #[inline]
    pub fn passes(&self, record: &WalRecord) -> bool {
        !self.is_set || self.meets_all(*record)
    }

    #[inline(never)]
    fn meets_all(&self, record: WalRecord) -> bool {
        let xids = &self.conditions.xids;
        let filters_files = self.files.is_some() || self.database.is_some();
        let has_block = || record.blocks().iter().any(|block| self.passes_block(block));
        let has_file = || files_in_main_data(&record).any(|locator| self.passes_file(locator));
        (xids.is_empty() || xids.contains(&record.header.xl_xid))
            && self.types.as_ref().is_none_or(|types| types[record.record_type.index()])
            && if self.filters_blocks {
                has_block()
            } else {
                !filters_files || has_block() || has_file()
            }
    }

    /// Whether a block reference meets the conditions on database, relation, block, fork and image.
    pub fn passes_block(&self, block: &BlockRef) -> bool {
        let RecordConditions { blocks, fork, only_images, .. } = self.conditions;
        self.passes_file(block.locator)
            && blocks.is_none_or(|blocks| blocks.contains(block.block))
            && fork.is_none_or(|fork| fork == block.fork)
            && (!only_images || block.image.is_some())
    }

    fn passes_file(&self, file: Locator) -> bool {
        self.database.is_none_or(|database| database == file.reldatabase)
            && self.files.as_ref().is_none_or(|files| files.contains(file))
    }
}

/// Marks the record types that the names stand for. A type's name also stands for the same type
/// with `+INIT`.
fn types_named(names: &[String], wal: &Wal) -> Result<Vec<bool>, JobError> {
    let all = || WalRecordType::all(wal.writer.dialect);
    let mut wanted = vec![false; WalRecordType::COUNT];
    for name in names {
        let (rmgr, kind) =
            name.split_once('/').map_or((name.as_str(), None), |(rmgr, kind)| (rmgr, Some(kind)));
        let of_rmgr: Vec<_> =
            all().filter(|known| known.rmgr.name().eq_ignore_ascii_case(rmgr)).collect();
        let is_named = |known: &&WalRecordType| {
            let spellings = [known.kind.name().map(String::from), Some(known.to_string())];
            kind.is_none_or(|kind| {
                spellings.iter().flatten().any(|spelling| spelling.eq_ignore_ascii_case(kind))
            })
        };
        if !of_rmgr.iter().any(|known| is_named(&known)) {
            let mut choices: Vec<_> =
                of_rmgr.iter().filter_map(|known| known.kind.name()).collect();
            choices.order();
            choices.dedup();
            let (cause, choices) = match of_rmgr.is_empty() {
                true => ("is not a resource manager", Rmgr::built_in_names()),
                false => ("is not a record type", choices.as_slice()),
            };
            let advice = format!("Choose among {}.", choices.join(", "));
            return Err(JobError::Unsuitable {
                name: printable(name).into_owned(),
                cause: cause.into(),
                advice,
            });
        }
        of_rmgr.iter().filter(is_named).for_each(|known| wanted[known.index()] = true);
    }
    Ok(wanted)
}

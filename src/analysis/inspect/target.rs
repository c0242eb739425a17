//! Which fork and which blocks `page` was asked for.

use std::{ops::Range, str::FromStr};

use nom::{
    Parser,
    character::complete::{char, u32},
    combinator::{all_consuming, opt},
    sequence::preceded,
};

use crate::{
    base::types::{BlockNumber, Fork},
    cluster::{Block, ForkFiles, PageReader, Relation, RelationKind, Selected},
    datadir::JobError,
    format::file_name::FileName,
};

/// An inclusive range of blocks, as the user writes it: `N`, `FIRST-LAST`, or `FIRST-` for all
/// blocks from there on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockRange {
    first: BlockNumber,
    last: BlockNumber,
}

impl BlockRange {
    /// The range of a single block.
    pub fn only(block: BlockNumber) -> Self {
        Self { first: block, last: block }
    }

    /// The blocks as a half-open range.
    pub fn range(self) -> Range<BlockNumber> {
        self.first..self.last.saturating_add(1)
    }

    /// Whether `block` is in the range, which includes its last block.
    pub fn contains(self, block: BlockNumber) -> bool {
        (self.first..=self.last).contains(&block)
    }
}

impl FromStr for BlockRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut range = all_consuming((u32::<_, ()>, opt(preceded(char('-'), opt(u32)))));
        let (_, (first, last)) = range
            .parse(text.trim())
            .map_err(|_| "expected a block such as 7, or a range such as 7-12")?;
        let last = last.map_or(first, |last| last.unwrap_or(BlockNumber::MAX));
        if first <= last {
            Ok(Self { first, last })
        } else {
            Err("the first block comes after the last")
        }
    }
}

/// The fork and the blocks to show.
pub struct InspectedFork<'a> {
    pub files: ForkFiles<'a>,
    /// The fork whose format the pages have. It differs from `files.fork` for a file that was
    /// renamed, so that its name no longer shows its fork.
    pub read_as: Fork,
    pub blocks: Range<BlockNumber>,
}

impl<'a> InspectedFork<'a> {
    /// Opens the fork. Without `fork` or `range`, it takes the file that the user named, or else
    /// the whole main fork. Fails if the fork does not exist, or has no block in `range`.
    pub fn of(
        selected: &'a Selected,
        fork: Option<Fork>,
        range: Option<BlockRange>,
    ) -> Result<Self, JobError> {
        let Selected { relation, file, .. } = selected;
        let read_as = fork.or(file.as_ref().map(|file| file.fork)).unwrap_or(Fork::Main);
        let is_renamed = !relation.trust().has_data_directory()
            && file.as_ref().is_some_and(|file| {
                file.fork == Fork::Main && FileName::parse(&file.path).is_none()
            });
        let files = ForkFiles::open(relation, if is_renamed { Fork::Main } else { read_as })
            .ok_or_else(|| no_such_fork(relation, read_as))?;

        let named_file = file.as_ref().filter(|file| file.fork == files.fork);
        let blocks = match (range, named_file) {
            (Some(range), _) => within(&files, range)?,
            (None, Some(file)) => files
                .segments
                .iter()
                .find(|segment| segment.path == file.path)
                .map_or(0..0, |segment| segment.blocks.clone()),
            (None, None) => 0..files.block_count(),
        };
        if blocks.is_empty() && files.is_measured {
            relation.journal().note(format!("{} has no pages to show.", relation.label()));
        }
        Ok(Self { files, read_as, blocks })
    }

    /// The same blocks as they are on disk, without the changes that replay makes. `None` if the WAL
    /// was not replayed, or if the files have none of the blocks.
    pub fn before_replay(&self) -> Option<Self> {
        let files = self.files.before_replay()?;
        files.runs(self.blocks.clone(), 1).next()?;
        Some(Self { files, read_as: self.read_as, blocks: self.blocks.clone() })
    }

    /// The blocks that replay changes: those for which the WAL has a later change than the page on
    /// disk has, and those that are only in the WAL.
    pub fn blocks_changed_by_replay(&self) -> Vec<BlockNumber> {
        let replay = self.files.relation.logs.wal.replay();
        let Some(((replay, disk), first)) =
            replay.zip(self.files.before_replay()).zip(self.files.address_of(0))
        else {
            return Vec::new();
        };
        let mut changes = replay.last_changes(first.locator, first.fork, self.blocks.clone());
        if !changes.is_empty() {
            disk.allow_random_access();
        }
        let mut pages = PageReader::random(&disk);
        changes.retain(|&(block, last)| match pages.peek(block) {
            Block::Sound(page) => page.header.pd_lsn <= last,
            _ => true,
        });
        changes.into_iter().map(|(block, _)| block).collect()
    }
}

/// The range as block numbers. Fails if the fork has none of those blocks.
fn within(
    files: &ForkFiles,
    BlockRange { first, last }: BlockRange,
) -> Result<Range<BlockNumber>, JobError> {
    if files
        .segments
        .iter()
        .any(|segment| segment.blocks.start <= last && first < segment.blocks.end)
    {
        return Ok(first..last.saturating_add(1));
    }
    let advice = match (files.segments.first(), files.block_count().checked_sub(1)) {
        (Some(segment), Some(last)) => {
            format!("Its {} fork has blocks {} to {last}.", files.fork, segment.blocks.start)
        }
        _ => format!("Its {} fork is empty.", files.fork),
    };
    Err(JobError::Unsuitable {
        name: files.relation.label(),
        cause: format!("has no block {first}"),
        advice,
    })
}

fn no_such_fork(relation: &Relation, fork: Fork) -> JobError {
    let (cause, advice) = match (relation.kind, relation.absence) {
        (Some(kind @ (RelationKind::PartitionedTable | RelationKind::PartitionedIndex)), _) => (
            format!("is a {}, which has no pages", kind.in_words()),
            "Name one of its partitions.".into(),
        ),
        (Some(kind), _) if !kind.has_storage() => (
            format!("is a {}, which has no pages", kind.in_words()),
            "Name a table or an index.".into(),
        ),
        (_, Some(_)) => return relation.absence_error(),
        _ => (
            format!("has no {fork} fork"),
            "`pgstrata ls --files` lists the forks of a relation.".into(),
        ),
    };
    JobError::Unsuitable { name: relation.label(), cause, advice }
}

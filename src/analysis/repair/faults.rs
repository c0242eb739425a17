//! The findings of `check` on the copy, sorted by the file and the remedy.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    analysis::lost_rows::{DAMAGES_PAGE, SHORTENS_FILE},
    base::{
        dialect::Dialect,
        finding::{Code, Finding},
        ranges::merged,
        types::{BlockNumber, Fork, Locator, Tid},
    },
    cluster::Relation,
    datadir::layout::split_database_path,
    format::file_name::FileName,
};

/// The findings about a table's tuple that salvaging its page mends, besides [`DAMAGES_PAGE`].
const DAMAGES_TUPLE: [Code; 8] = {
    use Code::*;
    [
        Truncated,
        CatalogRowDamaged,
        LsnInFuture,
        TupleFlagsInvalid,
        XidOutOfRange,
        MultixactOutOfRange,
        UpdateChainBroken,
        ValueInvalid,
    ]
};

/// The findings that say that a table and an index disagree, so that either may be wrong.
const DISPUTES: [Code; 6] = [
    Code::UniqueViolated,
    Code::IndexEntryDangling,
    Code::IndexEntryMissing,
    Code::IndexEntryRepeated,
    Code::IndexKeyWrong,
    Code::IndexSummaryWrong,
];

/// What `check` found, by the main file of each relation.
pub struct FaultsByFile {
    pub by_file: BTreeMap<Locator, FileFaults>,
    /// The findings that are about no relation's main file or maps.
    pub others: Vec<Finding>,
}

impl FaultsByFile {
    /// The faults of one relation.
    pub fn of(&self, relation: &Relation) -> &FileFaults {
        static NONE: FileFaults = FileFaults { findings: Vec::new(), has_wrong_map: false };
        relation.locator().and_then(|file| self.by_file.get(&file)).unwrap_or(&NONE)
    }

    /// Every finding, except those in maps.
    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.by_file.values().flat_map(|own| &own.findings).chain(&self.others)
    }
}

/// What `check` found in the files of one relation.
#[derive(Default)]
pub struct FileFaults {
    pub findings: Vec<Finding>,
    /// The findings about its free space map or its visibility map.
    pub has_wrong_map: bool,
}

/// Sorts findings by the file that their path names.
pub fn sort_findings(findings: Vec<Finding>, dialect: Dialect) -> FaultsByFile {
    let (mut by_file, mut others) = (BTreeMap::<_, FileFaults>::new(), Vec::new());
    for finding in findings {
        let place = finding.path.as_deref().and_then(|path| split_database_path(path, dialect));
        let Some(((reltablespace, reldatabase), name)) =
            place.and_then(|(folder, name)| Some((folder, FileName::parse(name)?)))
        else {
            others.push(finding);
            continue;
        };
        let faults = by_file
            .entry(Locator { reltablespace, reldatabase, relfilenode: name.stem.filenode })
            .or_default();
        faults.has_wrong_map |=
            matches!(name.fork, Fork::Fsm | Fork::Vm) || finding.code == Code::VisibilityMapWrong;
        match name.fork {
            Fork::Main => faults.findings.push(finding),
            Fork::Init => others.push(finding),
            Fork::Fsm | Fork::Vm => {}
        }
    }
    FaultsByFile { by_file, others }
}

fn blocks_of(finding: &Finding) -> Option<Range<BlockNumber>> {
    Some(finding.block?..finding.last_block.or(finding.block)?.saturating_add(1))
}

impl FileFaults {
    /// The blocks of the findings with one of these codes.
    pub fn blocks_with(&self, is_wanted: impl Fn(Code) -> bool) -> Vec<Range<BlockNumber>> {
        merged(self.findings.iter().filter(|finding| is_wanted(finding.code)).filter_map(blocks_of))
    }

    /// For a table, the pages that must be restored or salvaged.
    pub fn damaged_pages(&self, is_toast: bool) -> Vec<Range<BlockNumber>> {
        self.blocks_with(|code| {
            DAMAGES_PAGE.contains(&code)
                || DAMAGES_TUPLE.contains(&code)
                || is_toast && code == Code::ToastChunkInvalid
        })
    }

    /// Whether a table of `block_count` blocks has had more.
    pub fn has_lost_end(&self, block_count: BlockNumber) -> bool {
        let is_beyond =
            |finding: &Finding| blocks_of(finding).is_none_or(|blocks| blocks.end > block_count);
        self.findings
            .iter()
            .any(|finding| SHORTENS_FILE.contains(&finding.code) && is_beyond(finding))
    }

    /// The tuples that findings name, each with the column if they name one.
    pub fn items(&self) -> impl Iterator<Item = (Code, Tid, Option<usize>)> {
        self.findings.iter().filter_map(|finding| {
            Some((finding.code, Tid { block: finding.block?, lp: finding.lp? }, finding.attnum))
        })
    }

    /// The findings in which a table and an index disagree.
    pub fn disputes(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| DISPUTES.contains(&finding.code))
    }

    /// Whether an index is damaged in itself.
    pub fn has_own_damage(&self) -> bool {
        self.findings.iter().any(|finding| !DISPUTES.contains(&finding.code))
    }

    /// Whether some row of a table has lost a TOAST value.
    pub fn has_lost_values(&self) -> bool {
        self.findings.iter().any(|finding| {
            matches!(finding.code, Code::ToastChunkMissing | Code::ToastChunkInvalid)
        })
    }
}

//! The addresses of the browser's screens. A place holds no content: a worker loads that.

use std::{fmt, sync::Arc};

use crate::{
    base::{
        finding::Finding,
        types::{
            BlockNumber, Fork, Identity, Locator, Lsn, OffsetNumber, Tid, UndoPtr, Xid, printable,
        },
    },
    cluster::Relation,
    datum::ToastPointer,
};

/// Identifies a relation by its qualified name or its path, which stay valid after a reload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RelationLabel(pub Arc<str>);

impl RelationLabel {
    /// The label of a relation that has been opened.
    pub fn of(relation: &Relation) -> Self {
        Self(relation.label().into())
    }

    /// The label for an identity. `None` if the relation's name is unknown.
    pub fn named(identity: &Identity) -> Option<Self> {
        identity.qualified().map(|name| Self(name.into()))
    }

    /// The map of the whole of one fork.
    pub fn map(&self, fork: Fork) -> Place {
        Place::Map { rel: self.clone(), fork, blocks_per_cell: None, at: 0 }
    }

    /// A page of the main fork.
    pub fn page(&self, block: BlockNumber, mark: PageMark) -> Place {
        Place::Page { rel: self.clone(), fork: Fork::Main, block, mark }
    }

    /// The page of `tid`, with its line pointer selected.
    pub fn item(&self, tid: Tid) -> Place {
        self.page(tid.block, PageMark::Item(tid.lp))
    }
}

impl fmt::Display for RelationLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.0))
    }
}

/// What to select when a page is opened.
#[derive(Clone)]
pub enum PageMark {
    Nothing,
    Item(OffsetNumber),
    /// The item and the field that a finding is about.
    Finding(Arc<Finding>),
    /// The page as WAL replay rebuilds it, and not as it is on disk.
    Replayed(Option<OffsetNumber>),
}

/// Where a list of WAL records starts or ends.
#[derive(Clone, Copy)]
pub enum WalAnchor {
    /// The first records that start at or after this LSN.
    From(Lsn),
    /// The last records that end at or before this LSN.
    UpTo(Lsn),
}

impl WalAnchor {
    pub const END: Self = Self::UpTo(Lsn(u64::MAX));
}

/// A page just after one of its WAL records.
#[derive(Clone)]
pub struct RecordStep {
    pub rel: RelationLabel,
    /// `None` for the file that the relation has now.
    pub file: Option<Locator>,
    /// The last record at or before this LSN and this block is shown.
    pub lsn: Lsn,
    pub block: BlockNumber,
    /// The item to select. `None` for one that the record changed.
    pub lp: Option<OffsetNumber>,
    /// Whether the next and the previous step stay on the page. If not, they go to any page of the file.
    pub is_of_page: bool,
}

impl RecordStep {
    /// The last record of a page, or else of the relation.
    pub fn last(rel: RelationLabel, block: Option<BlockNumber>) -> Self {
        let (lsn, is_of_page) = (Lsn(u64::MAX), block.is_some());
        Self { rel, file: None, lsn, block: block.unwrap_or(0), lp: None, is_of_page }
    }

    /// The record at `lsn`, which changed the row at `tid`.
    pub fn of_row(rel: RelationLabel, file: Locator, lsn: Lsn, tid: Tid) -> Self {
        Self { rel, file: Some(file), lsn, block: tid.block, lp: Some(tid.lp), is_of_page: false }
    }
}

/// The address of a screen.
#[derive(Clone)]
pub enum Place {
    /// The overview of one database, or of all databases.
    Cluster(Option<String>),
    /// A relation's forks, and the relations that belong with it.
    Related(RelationLabel),
    /// The map around block `at`. Without `blocks_per_cell`, it covers the whole fork.
    Map {
        rel: RelationLabel,
        fork: Fork,
        blocks_per_cell: Option<u32>,
        at: BlockNumber,
    },
    Page {
        rel: RelationLabel,
        fork: Fork,
        block: BlockNumber,
        mark: PageMark,
    },
    /// The TOAST value that column `attnum` of a tuple of `rel` points at.
    ToastValue {
        rel: RelationLabel,
        attnum: usize,
        pointer: ToastPointer,
    },
    /// The versions of the row that has a tuple at `tid`.
    History {
        rel: RelationLabel,
        tid: Tid,
    },
    /// A btree. `path` lists the expanded pages below the root, and `at` is the selected page.
    Tree {
        rel: RelationLabel,
        path: Vec<BlockNumber>,
        at: Option<BlockNumber>,
    },
    /// The buckets of a hash index, starting at bucket `first`.
    Buckets {
        rel: RelationLabel,
        first: u32,
    },
    /// The items that match `text`, starting at block `from`.
    Search {
        rel: RelationLabel,
        text: String,
        from: BlockNumber,
    },
    /// What `check` finds in one relation, or in the whole cluster.
    Findings(Option<RelationLabel>),
    /// What to do about the disk.
    Actions,
    /// The transactions that changed one table, or that changed anything.
    Timeline {
        rel: Option<RelationLabel>,
        anchor: WalAnchor,
    },
    /// What a transaction did to one table or to all, from its event `first` on.
    Changes {
        rel: Option<RelationLabel>,
        xid: Xid,
        first: usize,
    },
    Step(RecordStep),
    UndoLogs,
    UndoRecords {
        log: Option<u32>,
        xid: Option<Xid>,
        from: UndoPtr,
    },
    /// The undo records of one transaction slot of a page. The last change to `lp` is selected.
    UndoChain {
        start: UndoPtr,
        block: BlockNumber,
        lp: Option<OffsetNumber>,
    },
    UndoRecord(UndoPtr),
    Wal {
        filter: String,
        anchor: WalAnchor,
    },
    WalRecord(Lsn),
    /// The full-page image of block reference `id` in the WAL record at `lsn`.
    Image {
        lsn: Lsn,
        id: u8,
    },
    Help,
}

impl Place {
    /// The first WAL records that match `filter`.
    pub fn wal(filter: String) -> Self {
        Self::Wal { filter, anchor: WalAnchor::From(Lsn(0)) }
    }

    /// Parses what was typed at the "Go to" prompt. A block or a TID belongs to `rel`, the current
    /// relation. The error is a message for the footer.
    pub fn parse(text: &str, rel: Option<(&RelationLabel, Fork)>) -> Result<Self, &'static str> {
        let current = || {
            rel.ok_or("Open or select a relation first, and then go to one of its blocks or TIDs.")
        };
        Ok(if let (16, Ok(pointer)) = (text.len(), text.parse()) {
            Self::UndoRecord(pointer)
        } else if let Ok(block) = text.parse() {
            let (rel, fork) = current()?;
            Self::Page { rel: rel.clone(), fork, block, mark: PageMark::Nothing }
        } else if let Ok(tid) = text.parse() {
            current()?.0.item(tid)
        } else if let Ok(lsn) = text.parse() {
            Self::Wal { filter: String::new(), anchor: WalAnchor::From(lsn) }
        } else {
            RelationLabel(text.into()).map(Fork::Main)
        })
    }

    /// The relation and the fork that this place is in, if any.
    pub fn rel(&self) -> Option<(&RelationLabel, Fork)> {
        match self {
            Self::Map { rel, fork, .. } | Self::Page { rel, fork, .. } => Some((rel, *fork)),
            Self::Related(rel)
            | Self::Findings(Some(rel))
            | Self::Timeline { rel: Some(rel), .. }
            | Self::Changes { rel: Some(rel), .. }
            | Self::Step(RecordStep { rel, .. })
            | Self::ToastValue { rel, .. }
            | Self::History { rel, .. }
            | Self::Tree { rel, .. }
            | Self::Buckets { rel, .. }
            | Self::Search { rel, .. } => Some((rel, Fork::Main)),
            _ => None,
        }
    }

    /// Where Back goes when no previous screen is kept. `None` for the overview of the cluster.
    pub fn parent(&self) -> Option<Self> {
        Some(match self {
            Self::Cluster(None) => return None,
            &Self::Page { ref rel, fork, block, .. } => {
                Self::Map { rel: rel.clone(), fork, blocks_per_cell: None, at: block }
            }
            Self::UndoRecords { .. } | Self::UndoChain { .. } | Self::UndoRecord(_) => {
                Self::UndoLogs
            }
            Self::WalRecord(lsn) => {
                Self::Wal { filter: String::new(), anchor: WalAnchor::From(*lsn) }
            }
            Self::Changes { rel, .. } => {
                Self::Timeline { rel: rel.clone(), anchor: WalAnchor::END }
            }
            Self::Image { lsn, .. } => Self::WalRecord(*lsn),
            Self::Map { .. } | Self::Related(_) => Self::Cluster(None),
            _ => self.rel().map_or(Self::Cluster(None), |(rel, fork)| rel.map(fork)),
        })
    }

    /// The breadcrumb as one line. It leaves out the relation's name if `here` is in the same
    /// relation.
    pub fn breadcrumb_from(&self, here: &Self) -> String {
        let crumbs = self.crumbs();
        let is_shared = self.rel().is_some() && self.rel() == here.rel() && crumbs.len() > 1;
        crumbs[is_shared.into()..].join(" › ")
    }

    /// The parts of the breadcrumb in the title, from the outermost to the innermost.
    pub fn crumbs(&self) -> Vec<String> {
        let mut crumbs = Vec::new();
        if let Some((rel, fork)) = self.rel() {
            crumbs.push(rel.to_string());
            crumbs.extend((fork != Fork::Main).then(|| format!("{fork} fork")));
        }
        let own = match self {
            Self::Cluster(None) | Self::Map { .. } => vec![],
            Self::Cluster(Some(database)) => vec![database.clone()],
            Self::Related(_) => vec!["related".into()],
            Self::Page { block, mark: PageMark::Item(lp), .. } => {
                vec![format!("block {block}"), format!("lp {lp}")]
            }
            Self::Page { block, .. } => vec![format!("block {block}")],
            Self::ToastValue { pointer, .. } => vec![format!("TOAST value {}", pointer.va_valueid)],
            Self::History { tid, .. } => vec![format!("history of {tid}")],
            Self::Tree { .. } => vec!["tree".into()],
            Self::Buckets { .. } => vec!["buckets".into()],
            Self::Search { text, .. } => vec![format!("search for {text}")],
            Self::Findings(_) => vec!["findings".into()],
            Self::Actions => vec!["actions".into()],
            Self::Timeline { .. } => vec!["timeline".into()],
            Self::Changes { xid, .. } => vec!["timeline".into(), format!("xid {xid}")],
            Self::Step(RecordStep { lsn, block, .. }) => {
                vec![format!("block {block}"), format!("after {lsn}")]
            }
            Self::UndoLogs => vec!["undo".into()],
            Self::UndoRecords { log, xid, .. } => {
                let parts = [log.map(|log| format!("log {log}")), xid.map(|x| format!("xid {x}"))];
                ["undo".into()].into_iter().chain(parts.into_iter().flatten()).collect()
            }
            Self::UndoChain { start, .. } => vec!["undo".into(), format!("chain from {start}")],
            Self::UndoRecord(pointer) => vec!["undo".into(), pointer.to_string()],
            Self::Wal { filter, .. } if filter.is_empty() => vec!["WAL".into()],
            Self::Wal { filter, .. } => vec!["WAL".into(), filter.clone()],
            Self::WalRecord(lsn) => vec!["WAL".into(), lsn.to_string()],
            Self::Image { lsn, id } => vec!["WAL".into(), lsn.to_string(), format!("image {id}")],
            Self::Help => vec!["keys".into()],
        };
        crumbs.extend(own.iter().map(|crumb| printable(crumb).into_owned()));
        crumbs
    }
}

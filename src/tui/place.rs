//! Everywhere that the browser can be. A place is only an address: a worker finds what is there.

use std::{fmt, sync::Arc};

use crate::{
    base::{
        finding::Finding,
        types::{BlockNumber, Fork, Identity, Lsn, OffsetNumber, Tid, UndoPtr, Xid, printable},
    },
    cluster::Relation,
    datum::ToastPointer,
};

/// A relation by its qualified name or its path, which still find it after a reload.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rel(pub Arc<str>);

impl Rel {
    pub fn of(relation: &Relation) -> Self {
        Self(relation.label().into())
    }

    pub fn named(identity: &Identity) -> Option<Self> {
        identity.qualified().map(|name| Self(name.into()))
    }

    pub fn map(&self, fork: Fork) -> Place {
        Place::Map { rel: self.clone(), fork, blocks_per_cell: None, at: 0 }
    }

    pub fn page(&self, block: BlockNumber, mark: Mark) -> Place {
        Place::Page { rel: self.clone(), fork: Fork::Main, block, mark }
    }

    pub fn item(&self, tid: Tid) -> Place {
        self.page(tid.block, Mark::Item(tid.lp))
    }
}

impl fmt::Display for Rel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.0))
    }
}

/// What to select on a page.
#[derive(Clone)]
pub enum Mark {
    Nothing,
    Item(OffsetNumber),
    Fault(Arc<Finding>),
}

#[derive(Clone, Copy)]
pub enum Anchor {
    /// The records that start at or after it.
    From(Lsn),
    /// The last that end at or before it.
    UpTo(Lsn),
}

#[derive(Clone)]
pub enum Place {
    /// With one database, or all.
    Cluster(Option<String>),
    /// A relation's forks, and the relations that belong with it.
    Family(Rel),
    /// Without `blocks_per_cell`, the whole fork.
    Map {
        rel: Rel,
        fork: Fork,
        blocks_per_cell: Option<u32>,
        at: BlockNumber,
    },
    Page {
        rel: Rel,
        fork: Fork,
        block: BlockNumber,
        mark: Mark,
    },
    Toasted {
        rel: Rel,
        attnum: usize,
        pointer: ToastPointer,
    },
    History {
        rel: Rel,
        tid: Tid,
    },
    /// `path` has the pages that are unfolded below the root, and `at` is the one selected.
    Tree {
        rel: Rel,
        path: Vec<BlockNumber>,
        at: Option<BlockNumber>,
    },
    Buckets {
        rel: Rel,
        first: u32,
    },
    Search {
        rel: Rel,
        text: String,
        from: BlockNumber,
    },
    Findings(Option<Rel>),
    UndoLogs,
    UndoRecords {
        log: Option<u32>,
        xid: Option<Xid>,
        from: UndoPtr,
    },
    /// The records of one slot of a page, with those of one row in view.
    UndoChain {
        start: UndoPtr,
        block: BlockNumber,
        lp: Option<OffsetNumber>,
    },
    UndoRecord(UndoPtr),
    Wal {
        filter: String,
        anchor: Anchor,
    },
    WalRecord(Lsn),
    Image {
        lsn: Lsn,
        id: u8,
    },
    Help,
}

impl Place {
    pub fn wal(filter: String) -> Self {
        Self::Wal { filter, anchor: Anchor::From(Lsn(0)) }
    }

    /// What was typed after `:`. A block or a TID is one of the relation at hand.
    pub fn parse(text: &str, rel: Option<(&Rel, Fork)>) -> Result<Self, &'static str> {
        let within = || rel.ok_or("Choose a relation first, and then its block or row.");
        Ok(if let (16, Ok(pointer)) = (text.len(), text.parse()) {
            Self::UndoRecord(pointer)
        } else if let Ok(block) = text.parse() {
            let (rel, fork) = within()?;
            Self::Page { rel: rel.clone(), fork, block, mark: Mark::Nothing }
        } else if let Ok(tid) = text.parse() {
            within()?.0.item(tid)
        } else if let Ok(lsn) = text.parse() {
            Self::Wal { filter: String::new(), anchor: Anchor::From(lsn) }
        } else {
            Rel(text.into()).map(Fork::Main)
        })
    }

    pub fn rel(&self) -> Option<(&Rel, Fork)> {
        match self {
            Self::Map { rel, fork, .. } | Self::Page { rel, fork, .. } => Some((rel, *fork)),
            Self::Family(rel)
            | Self::Findings(Some(rel))
            | Self::Toasted { rel, .. }
            | Self::History { rel, .. }
            | Self::Tree { rel, .. }
            | Self::Buckets { rel, .. }
            | Self::Search { rel, .. } => Some((rel, Fork::Main)),
            _ => None,
        }
    }

    /// Where the way back leads once the trail has run out.
    pub fn parent(&self) -> Option<Self> {
        Some(match self {
            Self::Cluster(None) => return None,
            &Self::Page { ref rel, fork, block, .. } => {
                Self::Map { rel: rel.clone(), fork, blocks_per_cell: None, at: block }
            }
            Self::UndoRecords { .. } | Self::UndoChain { .. } | Self::UndoRecord(_) => {
                Self::UndoLogs
            }
            Self::WalRecord(lsn) => Self::Wal { filter: String::new(), anchor: Anchor::From(*lsn) },
            Self::Image { lsn, .. } => Self::WalRecord(*lsn),
            Self::Map { .. } | Self::Family(_) => Self::Cluster(None),
            _ => self.rel().map_or(Self::Cluster(None), |(rel, fork)| rel.map(fork)),
        })
    }

    /// Its crumbs, without the name of a relation that `here` has too.
    pub fn way_from(&self, here: &Self) -> String {
        let crumbs = self.crumbs();
        let is_shared = self.rel().is_some() && self.rel() == here.rel() && crumbs.len() > 1;
        crumbs[is_shared.into()..].join(" › ")
    }

    /// The way to it from the cluster.
    pub fn crumbs(&self) -> Vec<String> {
        let mut crumbs = Vec::new();
        if let Some((rel, fork)) = self.rel() {
            crumbs.push(rel.to_string());
            crumbs.extend((fork != Fork::Main).then(|| format!("{fork} fork")));
        }
        let own = match self {
            Self::Cluster(None) | Self::Map { .. } => vec![],
            Self::Cluster(Some(database)) => vec![database.clone()],
            Self::Family(_) => vec!["related".into()],
            Self::Page { block, mark: Mark::Item(lp), .. } => {
                vec![format!("block {block}"), format!("lp {lp}")]
            }
            Self::Page { block, .. } => vec![format!("block {block}")],
            Self::Toasted { pointer, .. } => vec![format!("TOAST value {}", pointer.va_valueid)],
            Self::History { tid, .. } => vec![format!("history of {tid}")],
            Self::Tree { .. } => vec!["tree".into()],
            Self::Buckets { .. } => vec!["buckets".into()],
            Self::Search { text, .. } => vec![format!("search for {text}")],
            Self::Findings(_) => vec!["findings".into()],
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

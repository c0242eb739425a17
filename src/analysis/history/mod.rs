//! `history`: one row's versions, oldest first.

mod heap;
mod zheap;

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    ops::ControlFlow,
    path::PathBuf,
};

use serde::Serialize;

use super::rows::value_finding;
use crate::{
    cluster::{
        Engine, Error, Faults, ForkFiles, Input, Relation, RowState, Selection, XidStatus,
        wal::{Coverage, Request, Wal},
    },
    format::wal::{
        data::transaction::{Ending, end_time},
        record::Record,
    },
    source::Segment,
    table::{Origin, OwnedValues, Schema, Values, Version, columns_of},
    types::{Fork, Identity, Tid, TimestampTz, Xid, named},
};

/// No more are followed each way.
const MOST_VERSIONS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Insert,
    Update,
    Delete,
    /// The row leaves its place. On zheap, the next entry has its new one.
    Move,
}

named!(Change { Insert => "insert", Update => "update", Delete => "delete", Move => "move" });

/// Why the trail goes no further back, or on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Inserted,
    Current,
    Deleted,
    /// Its writer aborted.
    RolledBack,
    OtherPartition,
    Pruned,
    UndoDiscarded,
    Unreadable,
    /// No row is at the place asked for.
    Empty,
    TooLong,
}

named!(End {
    Inserted => "inserted",
    Current => "current",
    Deleted => "deleted",
    RolledBack => "rolled_back",
    OtherPartition => "other_partition",
    Pruned => "pruned",
    UndoDiscarded => "undo_discarded",
    Unreadable => "unreadable",
    Empty => "empty",
    TooLong => "too_long",
});

/// What one transaction did to the row.
struct Event {
    ctid: Tid,
    xid: Option<Xid>,
    state: XidStatus,
    change: Option<Change>,
    tuple: Option<Vec<u8>>,
    moved_to: Option<Tid>,
}

#[derive(Clone, Serialize)]
pub struct Entry {
    #[serde(flatten)]
    pub relation: Identity,
    pub ctid: Tid,
    pub xid: Option<Xid>,
    pub state: XidStatus,
    pub commit_time: Option<TimestampTz>,
    pub change: Option<Change>,
    pub moved_to: Option<Tid>,
    #[serde(flatten)]
    pub values: OwnedValues,
    /// Since the version before. `None` for the first.
    pub changed: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct History {
    #[serde(flatten)]
    pub relation: Identity,
    pub ctid: Tid,
    pub starts: End,
    pub ends: End,
    #[serde(skip)]
    pub entries: Vec<Entry>,
}

pub fn follow(
    relation: &Relation,
    engine: Engine,
    schema: &Schema,
    ctid: Tid,
) -> Result<History, Error> {
    let fork = ForkFiles::open(relation, Fork::Main)
        .filter(|fork| Segment::holding(&fork.segments, ctid.block).is_some());
    let fork = fork.ok_or_else(|| Error::Unsuitable {
        name: relation.label(),
        cause: format!("has no block {}", ctid.block),
        advice: "`pgstrata rows --all --ctid` lists the places of its rows.".into(),
    })?;
    ForkFiles::prefetch([&fork].into_iter());
    let mut faults = Faults::new(&fork);
    let (starts, events, ends) = match engine {
        Engine::Zheap => zheap::follow(&fork, ctid, &mut faults),
        _ => heap::follow(&fork, ctid, &mut faults),
    };
    let (mut values, mut before) = (Values::new(schema), None::<OwnedValues>);
    let entry = |Event { ctid, xid, state, change, tuple, moved_to }| {
        let mut own = OwnedValues::default();
        match tuple.as_ref().map(|bytes| columns_of(engine, bytes)) {
            Some(Ok(columns)) => {
                values.read(columns, &mut || true);
                own = (&values).into();
                let version = Version {
                    ctid: Some(ctid),
                    state: RowState::Updated,
                    xmin: xid,
                    xmax: None,
                    is_frozen: false,
                    origin: Origin::Page,
                };
                for (nth, defect) in std::mem::take(&mut values.defects) {
                    faults
                        .findings
                        .push(value_finding(defect, nth, &version, ctid.block, &values, &faults));
                }
            }
            Some(Err(defect)) => faults.report(ctid.block, Some(ctid.lp), defect),
            None => {}
        }
        let changed = before.as_ref().and_then(|before| own.changed_since(before));
        if own.values.is_some() && state != XidStatus::Aborted {
            before = Some(own.clone());
        }
        let commit_time = xid
            .filter(|_| state == XidStatus::Committed)
            .and_then(|xid| relation.context.transactions.commit_time(xid));
        Entry {
            relation: relation.identity.clone(),
            ctid,
            xid,
            state,
            commit_time,
            change,
            moved_to,
            values: own,
            changed,
        }
    };
    let entries = events.into_iter().map(entry).collect();
    faults.submit();
    Ok(History { relation: relation.identity.clone(), ctid, starts, ends, entries })
}

impl History {
    /// Looks in the WAL for the commit times that `pg_commit_ts` does not have.
    pub fn date(
        &mut self,
        paths: &[PathBuf],
        selection: &Selection,
        input: &Input,
    ) -> Result<(), Error> {
        let undated =
            |entry: &&mut Entry| entry.state == XidStatus::Committed && entry.commit_time.is_none();
        let mut times: HashMap<_, _> = self
            .entries
            .iter_mut()
            .filter(undated)
            .filter_map(|entry| Some((entry.xid?, None)))
            .collect();
        let Some(cluster) = selection.cluster.as_ref().filter(|_| !times.is_empty()) else {
            return Ok(());
        };
        let wal = match Wal::of_cluster(
            cluster,
            input,
            Request { paths: paths.into(), with_recycled: true, ..Request::default() },
        ) {
            Err(Error::NoWal { .. } | Error::NeedsFiles(_)) if paths.is_empty() => return Ok(()),
            wal => wal?,
        };
        let wanted: HashSet<_> = times.keys().copied().collect();
        let xids = |record: &Record| {
            Ending::of(record)
                .into_iter()
                .flat_map(|ending| ending.subxacts.into_iter().chain([ending.xid]))
        };
        input.progress.begin("Looking for commits", wal.len_within(wal.extent()));
        let is_wanted = |record: &Record| xids(record).any(|xid| wanted.contains(&xid));
        let ControlFlow::Continue(()) = wal.each_in_order::<Infallible>(
            wal.extent(),
            &mut Coverage::default(),
            input.progress,
            is_wanted,
            |record| {
                times.extend(xids(record).map(|xid| (xid, end_time(record))));
                ControlFlow::Continue(())
            },
        );
        self.entries
            .iter_mut()
            .filter(undated)
            .for_each(|entry| entry.commit_time = entry.xid.and_then(|xid| times[&xid]));
        Ok(())
    }
}

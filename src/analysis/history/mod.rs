//! `history`: one row's versions, oldest first.

mod heap;
mod zheap;

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::rows::value_finding;
use crate::{
    cluster::{
        Engine, Error, Faults, ForkFiles, Input, Relation, Selection, XidStatus,
        wal::{self, Request},
    },
    format::wal::data::transaction::{Ending, end_time},
    source::Segment,
    table::{OwnedValues, Schema, Values, columns_of},
    types::{Fork, Identity, Tid, TimestampTz, Xid, named},
};

/// No more are followed, both ways together.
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

#[derive(Clone, Serialize, JsonSchema)]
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

#[derive(Serialize, JsonSchema)]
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
    let last_committed =
        events.iter().rposition(|event| event.state == XidStatus::Committed).unwrap_or(0);
    let entry = |(nth_event, Event { ctid, xid, state, change, tuple, moved_to })| {
        let mut own = OwnedValues::default();
        match tuple.as_ref().map(|bytes| columns_of(engine, bytes)) {
            Some(Ok(columns)) => {
                values.read(columns, &mut || true);
                own = (&values).into();
                let is_dead = state == XidStatus::Aborted || nth_event < last_committed;
                for (nth, defect) in std::mem::take(&mut values.defects) {
                    faults.findings.push(value_finding(
                        defect,
                        nth,
                        (Some(ctid), is_dead),
                        ctid.block,
                        &values,
                        &faults,
                    ));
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
    let entries = events.into_iter().enumerate().map(entry).collect();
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
        let request = Request { paths: paths.into(), with_recycled: true, ..Request::default() };
        let wanted: HashSet<_> = times.keys().copied().collect();
        let is_wanted = |ending: &Ending| ending.xids().any(|xid| wanted.contains(&xid));
        wal::visit_endings(cluster, input, request, is_wanted, |ending, record| {
            times.extend(ending.xids().map(|xid| (xid, end_time(record))));
            ControlFlow::Continue(())
        })?;
        self.entries
            .iter_mut()
            .filter(undated)
            .for_each(|entry| entry.commit_time = entry.xid.and_then(|xid| times[&xid]));
        Ok(())
    }
}

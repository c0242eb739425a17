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

use super::{rows::value_finding, unreplayed};
use crate::{
    base::{
        finding::{Finding, defect},
        types::{Fork, Identity, Tid, TimestampTz, Xid, XidStatus, named},
    },
    cluster::{Effort, Engine, Faults, ForkFiles, Gaps, Input, Relation, RowState, Selection, wal},
    datadir::JobError,
    format::{
        heap::TupleHeader,
        wal::data::transaction::{Ending, end_time},
    },
    source::Segment,
    table::{OwnedValues, Schema, Values, columns_of},
    wal::WalRequest,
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
) -> Result<History, JobError> {
    let no_such_block = || JobError::Unsuitable {
        name: relation.label(),
        cause: format!("has no block {}", ctid.block),
        advice: "With --all --ctid, `pgstrata rows` lists the places of its rows.".into(),
    };
    let fork = ForkFiles::open(relation, Fork::Main).ok_or_else(|| relation.absence_error())?;
    ForkFiles::prefetch([&fork].into_iter());
    let (mut faults, journal) = (Faults::new(&fork), relation.journal());
    let is_there = Segment::holding(&fork.segments, ctid.block).is_some();
    let (mut starts, events, mut ends) = match engine {
        _ if !is_there => (End::Empty, Vec::new(), End::Empty),
        Engine::Zheap => zheap::follow(&fork, ctid, &mut faults),
        _ => heap::follow(&fork, ctid, &mut faults),
    };
    // The version that was not found may have been on a page that is lost.
    let is_on_own_page = events.first().is_some_and(|first| is_heap_only(first, engine));
    let (is_start_missing, is_end_missing) = (
        starts == End::Empty || starts == End::Pruned && !is_on_own_page,
        matches!(ends, End::Empty | End::Pruned),
    );
    if is_start_missing || is_end_missing {
        let mut lost = Gaps::scan(&fork).examine(&fork, Effort::Full).findings;
        let has_block = |lost: &Finding| {
            lost.block <= Some(ctid.block) && lost.last_block.or(lost.block) >= Some(ctid.block)
        };
        lost.retain(|lost| !events.is_empty() || has_block(lost));
        if lost.is_empty() && !is_there {
            journal.report_all(unreplayed::rows_of(relation));
            return Err(no_such_block());
        }
        for (end, is_missing) in [(&mut starts, is_start_missing), (&mut ends, is_end_missing)] {
            if is_missing && !lost.is_empty() {
                *end = End::Unreadable;
            }
        }
        journal.report_all(lost);
    }
    journal.report_all(unreplayed::rows_of(relation));
    if events.iter().any(|event| event.state == XidStatus::Unknown) {
        let defect =
            defect!(RowStateUnknown, "it is unknown whether some changes to row {ctid} committed");
        journal.report(relation.finding(defect));
    }
    let (mut values, mut before) = (Values::new(schema), None::<OwnedValues>);
    let last_committed =
        events.iter().rposition(|event| event.state == XidStatus::Committed).unwrap_or(0);
    let entry = |(nth_event, Event { ctid, xid, state, change, tuple, moved_to })| {
        let mut own = OwnedValues::default();
        match tuple.as_ref().map(|bytes| columns_of(engine, bytes)) {
            Some(Ok(columns)) => {
                let row_state = match state {
                    XidStatus::Aborted => RowState::Aborted,
                    XidStatus::InProgress | XidStatus::Prepared => RowState::Inserting,
                    _ if nth_event < last_committed => RowState::Updated,
                    _ => RowState::Live,
                };
                values.read_version(columns, Some(row_state), &mut || true);
                own = (&values).into();
                for (nth, defect) in std::mem::take(&mut values.defects) {
                    faults.findings.push(value_finding(
                        defect,
                        nth,
                        (Some(ctid), row_state),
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
            .and_then(|xid| relation.logs.transactions.commit_time(xid));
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

/// The version before a heap-only tuple was on the same page.
fn is_heap_only(event: &Event, engine: Engine) -> bool {
    let header =
        event.tuple.as_deref().filter(|_| engine == Engine::Heap).and_then(TupleHeader::of);
    header.is_some_and(|header| header.is_heap_only())
}

impl History {
    /// Looks in the WAL for the commit times that `pg_commit_ts` does not have.
    pub fn date(
        &mut self,
        paths: &[PathBuf],
        selection: &Selection,
        input: &Input,
    ) -> Result<(), JobError> {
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
        let request =
            WalRequest { paths: paths.into(), with_recycled: true, ..WalRequest::default() };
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

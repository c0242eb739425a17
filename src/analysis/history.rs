//! The `history` command: one row's versions, oldest first, with their values and commit times.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
    path::PathBuf,
    sync::Arc,
};

use serde::Serialize;

use super::{rows::finding_for_value, unreplayed};
use crate::{
    access::{
        TableMethod,
        shared::rows::{
            HistoryEnd, OwnedValues, RowChange, RowEvent, RowEvents, RowValues, Schema,
        },
    },
    base::{
        finding::{Finding, defect},
        types::{Fork, Identity, Tid, TimestampTz, Xid, XidStatus},
    },
    cluster::{Faults, ForkFiles, Gaps, Input, Relation, RowState, SearchEffort, Selection, wal},
    datadir::JobError,
    format::wal::data::transaction::{Ending, end_time},
    recovery::WalPast,
    wal::WalRequest,
};

/// One change to a row: a version that a transaction wrote, or a delete or a move.
#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HistoryEntry {
    #[serde(flatten)]
    pub relation: Identity,
    pub ctid: Tid,
    pub xid: Option<Xid>,
    /// The status of the transaction `xid`.
    pub state: XidStatus,
    pub commit_time: Option<TimestampTz>,
    pub change: Option<RowChange>,
    pub moved_to: Option<Tid>,
    #[serde(flatten)]
    pub values: OwnedValues,
    /// The columns that differ from the previous version. Null for the first version, a delete and
    /// a move.
    pub changed: Option<Vec<String>>,
}

/// The summary of a row's history: the ctid that was asked for, and why the history starts and ends
/// where it does.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RowHistory {
    #[serde(flatten)]
    pub relation: Identity,
    pub ctid: Tid,
    pub starts: HistoryEnd,
    pub ends: HistoryEnd,
    #[serde(skip)]
    pub entries: Vec<HistoryEntry>,
}

/// Finds all the versions of the row that has a version at `ctid`. Commit times come only from
/// `pg_commit_ts`; [`RowHistory::add_commit_times`] adds the rest. `open_past` is called only if
/// versions have been pruned. Fails if the block does not exist.
pub fn follow(
    relation: &Relation,
    method: &dyn TableMethod,
    schema: &Schema,
    ctid: Tid,
    open_past: &dyn Fn() -> Option<Arc<WalPast>>,
) -> Result<RowHistory, JobError> {
    let no_such_block = || JobError::Unsuitable {
        name: relation.label(),
        cause: format!("has no block {}", ctid.block),
        advice: "To list the ctids of its rows, run the rows command with --all --ctid.".into(),
    };
    let fork = ForkFiles::open_for_random_access(relation, Fork::Main)
        .ok_or_else(|| relation.absence_error())?;

    let (mut faults, journal) = (Faults::new(&fork), relation.journal());
    let has_block = fork.has_block(ctid.block);
    let mut found = match has_block {
        true => method.history(&fork, ctid, &mut faults),
        false => RowEvents {
            starts: HistoryEnd::Empty,
            events: Vec::new(),
            ends: HistoryEnd::Empty,
            starts_on_same_page: false,
        },
    };
    let is_cut =
        |end| matches!(end, HistoryEnd::Pruned | HistoryEnd::Empty | HistoryEnd::UndoDiscarded);
    let past = (is_cut(found.starts) || is_cut(found.ends)).then(open_past).flatten();
    if let Some(Err(defect)) =
        past.as_ref().map(|past| method.extend_history(&mut found, relation, ctid, past))
    {
        journal.report(relation.finding(defect));
    }
    let with_past = past.map(|past| schema.with_chunks_of(past));
    let schema = with_past.as_ref().unwrap_or(schema);
    let RowEvents { mut starts, events, mut ends, starts_on_same_page } = found;
    // A version that was not found may have been on a page that is lost.
    let (is_start_missing, is_end_missing) = (
        starts == HistoryEnd::Empty || starts == HistoryEnd::Pruned && !starts_on_same_page,
        matches!(ends, HistoryEnd::Empty | HistoryEnd::Pruned),
    );
    if is_start_missing || is_end_missing {
        let mut lost = Gaps::scan(&fork).examine(&fork, SearchEffort::Full).findings;
        let covers_block = |lost: &Finding| {
            lost.block <= Some(ctid.block) && lost.last_block.or(lost.block) >= Some(ctid.block)
        };
        lost.retain(|lost| !events.is_empty() || covers_block(lost));
        if lost.is_empty() && !has_block && events.is_empty() {
            journal.report_all(unreplayed::check_rows(relation));
            return Err(no_such_block());
        }
        for (end, is_missing) in [(&mut starts, is_start_missing), (&mut ends, is_end_missing)] {
            if is_missing && !lost.is_empty() {
                *end = HistoryEnd::Unreadable;
            }
        }
        journal.report_all(lost);
    }
    journal.report_all(unreplayed::check_rows(relation));
    if events.iter().any(|event| event.state == XidStatus::Unknown) {
        let defect = defect!(
            RowStateUnknown,
            "the files do not show whether some changes to row {ctid} were committed"
        );
        journal.report(relation.finding(defect));
    }
    let (mut values, mut before) = (RowValues::new(schema), None::<OwnedValues>);
    let last_committed =
        events.iter().rposition(|event| event.state == XidStatus::Committed).unwrap_or(0);
    let entry = |(nth_event, RowEvent { ctid, xid, state, change, tuple, moved_to })| {
        let mut own_values = OwnedValues::default();
        match tuple.as_ref().map(|bytes| method.layout().columns(bytes)) {
            Some(Ok(columns)) => {
                let row_state = match state {
                    XidStatus::Aborted => RowState::Aborted,
                    XidStatus::InProgress | XidStatus::Prepared => RowState::Inserting,
                    _ if nth_event < last_committed => RowState::Updated,
                    _ => RowState::Live,
                };
                values.read_version(columns, Some(row_state), &mut || true);
                own_values = (&values).into();
                for (nth, defect) in std::mem::take(&mut values.defects) {
                    faults.findings.push(finding_for_value(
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
        let changed = before.as_ref().and_then(|before| own_values.changed_since(before));
        if own_values.values.is_some() && state != XidStatus::Aborted {
            before = Some(own_values.clone());
        }
        let commit_time = xid
            .filter(|_| state == XidStatus::Committed)
            .and_then(|xid| relation.logs.transactions.commit_time(xid));
        HistoryEntry {
            relation: relation.identity.clone(),
            ctid,
            xid,
            state,
            commit_time,
            change,
            moved_to,
            values: own_values,
            changed,
        }
    };
    let entries = events.into_iter().enumerate().map(entry).collect();
    faults.submit();
    Ok(RowHistory { relation: relation.identity.clone(), ctid, starts, ends, entries })
}

impl RowHistory {
    /// Searches the WAL for the commit times that `pg_commit_ts` does not have. With no `paths`, it
    /// reads the cluster's `pg_wal`.
    pub fn add_commit_times(
        &mut self,
        paths: &[PathBuf],
        selection: &Selection,
        input: &Input,
    ) -> Result<(), JobError> {
        let undated = |entry: &&mut HistoryEntry| {
            entry.state == XidStatus::Committed && entry.commit_time.is_none()
        };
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

//! The transactions at the end of the replay: how they ended, which are open, and the counters.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::log_pages::end_of_members;
use crate::{
    base::types::{FullXid, MultiXactId, Xid, XidStatus},
    format::{
        control::Checkpoint,
        heap::{Infomask, TupleHeader},
        page::{BLOCK_SIZE, PageBytes},
        slru::{self, CommitStatus, SlruFolder},
        twophase,
        wal::{
            data::RecordData,
            kind::{RecordKind, XlogOp},
            record::WalRecord,
        },
    },
    recovery::outcomes::{Outcomes, XidSet},
    source::Source,
};

/// At most this many of the newest pages of `pg_xact` are saved: 32 MB, or 134 million xids.
const MAX_SAVED_PAGES: usize = 4096;

/// What the replayed records did to transactions.
pub struct ReplayedTransactions {
    /// What a checkpoint at the end of the replay would record. Its redo point is the replay's start.
    pub moment: Checkpoint,
    /// The top-level transactions in the last RUNNING_XACTS record.
    pub listed: Vec<Xid>,
    /// The main data of each PREPARE record whose transaction has not ended.
    pub prepared: HashMap<Xid, Vec<u8>>,
    outcomes: Outcomes,
    /// The transactions that were open at some point of the replay.
    active: XidSet,
    prepared_on_disk: Vec<Xid>,
    /// Those that were prepared only after the moment.
    prepared_later: XidSet,
    /// This xid and all later xids were assigned after the redo point.
    pub first_new_xid: Xid,
    /// Whether `active` has every transaction that was open at some point.
    knows_all_open: bool,
    /// Pages of `pg_xact` as they were before the WAL was read.
    saved_pages: HashMap<u64, Box<PageBytes>>,
    /// A transaction that `pg_xact` on disk was seen to have as committed, and the replay has not.
    pub later_commit: OnceLock<Xid>,
}

impl ReplayedTransactions {
    /// The state at `start`, before any record.
    pub fn new(start: Checkpoint, disk: &dyn Source) -> Self {
        let names = disk.list(twophase::FOLDER).unwrap_or_default();
        Self {
            moment: start,
            listed: Vec::new(),
            prepared: HashMap::default(),
            outcomes: Outcomes::default(),
            active: XidSet::default(),
            prepared_on_disk: names.iter().filter_map(|name| twophase::xid_in_name(name)).collect(),
            prepared_later: XidSet::default(),
            first_new_xid: start.next_xid.xid(),
            knows_all_open: false,
            saved_pages: HashMap::default(),
            later_commit: OnceLock::new(),
        }
    }

    /// Reads the pages of `pg_xact` on which a running server may still set an outcome. It must be
    /// called before the WAL is read. Each commit on these pages is then in that WAL, or before it.
    pub fn save_unfinished_pages(&mut self, disk: &dyn Source) {
        let oldest = self.prepared_on_disk.iter().copied().fold(self.oldest_open(), Xid::older);
        let count = self.first_new_xid.0.wrapping_sub(oldest.0) / slru::XACTS_PER_PAGE + 2;
        for nth in (0..count).take(MAX_SAVED_PAGES) {
            let xid = Xid(self.first_new_xid.0.wrapping_sub(nth * slru::XACTS_PER_PAGE));
            let (path, offset) = SlruFolder::XACT.locate(slru::status_page(xid));
            let mut page = Box::new([0; BLOCK_SIZE]);
            let read = disk.open(&path).and_then(|file| file.read_at(&mut *page, offset));
            self.saved_pages
                .extend(matches!(read, Ok(BLOCK_SIZE)).then(|| (slru::status_page(xid), page)));
        }
    }

    /// Adds the transactions that ended and those that wrote, in a later part of the WAL.
    pub fn add(&mut self, outcomes: Outcomes, writers: XidSet) {
        self.prepared.retain(|&xid, _| outcomes.of(xid).is_none());
        self.outcomes.merge(outcomes);
        self.active.merge(writers);
    }

    /// Applies a record that is about transactions or counters. Any other is ignored.
    pub fn apply(&mut self, record: &WalRecord, data: &RecordData) {
        let moment = &mut self.moment;
        match data {
            RecordData::Checkpoint(_) => {
                let Ok(checkpoint) = Checkpoint::read(&mut record.main_data(), record.dialect)
                else {
                    return;
                };
                self.add_checkpoint(checkpoint, record.record_type.kind)
            }
            RecordData::RunningXacts(running) => {
                self.listed = running.xids.iter().collect();
                self.active.extend(running.xids.iter().chain(running.subxids));
                self.knows_all_open = true;
                self.raise_next_xid(running.next_xid);
                self.raise_oldest_active(running.oldest_running_xid);
            }
            RecordData::Prepare(prepare) => {
                let xid = prepare.header.xid;
                self.active.extend(prepare.header.subxacts.iter().chain([xid]));
                self.prepared.insert(xid, record.main_data().remaining().to_vec());
            }
            RecordData::MultiXactCreate(create) => {
                self.active.extend(
                    create
                        .members
                        .iter()
                        .map(|member| member.xid)
                        .filter(|xid| !xid.precedes(self.first_new_xid)),
                );
                self.raise_next_multi(create.mid.next(), end_of_members(create, record));
            }
            RecordData::NextOid(next) => moment.next_oid = next.next_oid,
            RecordData::ClogTruncate(truncate) => {
                moment.oldest_xid = moment.oldest_xid.newer(truncate.oldest_xact)
            }
            RecordData::MultiXactTruncate(truncate) => moment.oldest_multi = truncate.oldest_multi,
            RecordData::MultiXactOldTruncate(truncate) => {
                moment.oldest_multi = truncate.end_trunc_off
            }
            _ => {}
        }
    }

    fn add_checkpoint(&mut self, checkpoint: Checkpoint, kind: RecordKind) {
        let next_xid = checkpoint.next_xid.xid();
        if checkpoint.redo >= self.moment.redo {
            self.first_new_xid = self.first_new_xid.older(next_xid);
        }
        self.raise_next_xid(next_xid);
        self.raise_next_multi(checkpoint.next_multi, checkpoint.next_multi_offset);
        self.moment.oldest_xid = self.moment.oldest_xid.newer(checkpoint.oldest_xid);
        self.moment.time = self.moment.time.max(checkpoint.time);
        self.moment.oldest_xid_having_undo =
            self.moment.oldest_xid_having_undo.max(checkpoint.oldest_xid_having_undo);
        if kind == RecordKind::Xlog(XlogOp::CheckpointShutdown) {
            (self.listed, self.knows_all_open) = (Vec::new(), true);
            self.raise_oldest_active(next_xid);
        } else if let Some(oldest) = checkpoint.oldest_active_xid.valid() {
            self.raise_oldest_active(oldest);
        }
    }

    fn raise_next_xid(&mut self, xid: Xid) {
        let next = &mut self.moment.next_xid;
        let ahead = xid.0.wrapping_sub(next.xid().0).cast_signed().max(0);
        *next = FullXid(next.0.saturating_add(ahead as u64));
    }

    fn raise_next_multi(&mut self, multi: MultiXactId, offset: u64) {
        if self.moment.next_multi.precedes(multi) {
            (self.moment.next_multi, self.moment.next_multi_offset) = (multi, offset);
        }
    }

    fn raise_oldest_active(&mut self, xid: Xid) {
        let oldest = &mut self.moment.oldest_active_xid;
        *oldest = oldest.valid().map_or(xid, |oldest| oldest.newer(xid));
    }

    /// Works out the next xid and the oldest open transaction. Call it after the last record.
    pub fn finish(&mut self) {
        let Outcomes { committed, aborted, .. } = &self.outcomes;
        let sets = [&self.active, committed, aborted];
        let newest = sets.into_iter().flat_map(XidSet::last_of_each_word).reduce(Xid::newer);
        let unended = self.active.without([committed, aborted]);
        let open = unended.filter(|xid| !xid.precedes(self.oldest_open())).reduce(Xid::older);
        if let Some(newest) = newest {
            self.raise_next_xid(Xid(newest.0.wrapping_add(1)));
        }
        if self.knows_all_open {
            self.moment.oldest_active_xid = open.unwrap_or(self.moment.next_xid.xid());
        }
        // A shutdown does not end a prepared transaction.
        let prepared = self.prepared_on_disk.iter().chain(self.prepared.keys()).copied();
        let prepared = prepared.filter(|&xid| !self.is_not_prepared(xid));
        if let Some(oldest) = self.moment.oldest_active_xid.valid() {
            self.moment.oldest_active_xid = prepared.fold(oldest, Xid::older);
        }
    }

    /// For a past moment: applies a record from after that moment.
    pub fn apply_later(&mut self, data: &RecordData) {
        match data {
            RecordData::RunningXacts(running) => {
                self.active.extend(running.xids.iter().chain(running.subxids))
            }
            RecordData::Prepare(prepare) if self.prepared_on_disk.contains(&prepare.header.xid) => {
                self.prepared_later.extend([prepare.header.xid].into_iter())
            }
            _ => {}
        }
    }

    /// Like [`Self::add`] and [`Self::finish`], for a past moment. `active` has the transactions of
    /// all the WAL, but `outcomes` and `newest_writer` only those up to the moment. `first_whole_xid`
    /// and all later xids were assigned within the WAL.
    pub fn finish_in_past(
        &mut self,
        outcomes: Outcomes,
        active: XidSet,
        newest_writer: Option<Xid>,
        first_whole_xid: Option<Xid>,
    ) {
        let ended = [&outcomes.committed, &outcomes.aborted].map(XidSet::last_of_each_word);
        let newest = ended.into_iter().flatten().chain(newest_writer).reduce(Xid::newer);
        newest.into_iter().for_each(|newest| self.raise_next_xid(Xid(newest.0.wrapping_add(1))));
        let next_xid = self.moment.next_xid;
        self.add(outcomes, active);
        self.first_new_xid =
            first_whole_xid.map_or(next_xid.xid(), |xid| xid.older(next_xid.xid()));
        if let Some(oldest) = self.active.oldest() {
            self.raise_oldest_active(oldest.older(self.first_new_xid));
            self.moment.oldest_xid = self.moment.oldest_xid.older(self.oldest_open());
        }
        self.knows_all_open = true;
        self.finish();
        self.moment.next_xid = next_xid;
        self.moment.oldest_active_xid = self.moment.oldest_active_xid.older(next_xid.xid());
    }

    /// Every older transaction has ended.
    pub fn oldest_open(&self) -> Xid {
        self.moment.oldest_active_xid.valid().unwrap_or(self.moment.oldest_xid)
    }

    /// Makes a tuple of a later moment one whose state at this moment follows from `pg_xact`. `next_xid`
    /// is of that later moment. A frozen xmin beyond it is from before a wraparound.
    pub fn forget_later(&self, header: &mut TupleHeader, next_xid: Xid) {
        if header.t_xmin.precedes(next_xid) && !header.t_xmin.precedes(self.oldest_open()) {
            header.t_infomask -= Infomask::HEAP_XMIN_COMMITTED | Infomask::HEAP_XMIN_INVALID;
        }
        if !header.t_xmax.precedes(self.oldest_open()) {
            header.t_infomask -= Infomask::HEAP_XMAX_COMMITTED;
        }
    }

    /// Whether the replay saw a commit or an abort.
    pub fn has_any_outcome(&self) -> bool {
        self.outcomes.committed.oldest().or(self.outcomes.aborted.oldest()).is_some()
    }

    /// Whether a transaction that has a file in `pg_twophase` has ended, or is not prepared yet.
    pub fn is_not_prepared(&self, xid: Xid) -> bool {
        self.outcomes.of(xid).is_some() || self.prepared_later.contains(xid)
    }

    /// The status of a transaction at the end of the replay. A prepared transaction is in progress.
    /// `None` if the transaction may have ended before the redo point.
    pub fn status_of(&self, xid: Xid) -> Option<XidStatus> {
        let was_open = || self.active.contains(xid) || !xid.precedes(self.first_new_xid);
        let unfinished = match xid.precedes(self.oldest_open()) {
            true => XidStatus::Aborted,
            false => XidStatus::InProgress,
        };
        self.outcomes.of(xid).or_else(|| was_open().then_some(unfinished))
    }

    /// Brings the page `number` of `pg_xact` to the end of the replay. The page may be older or
    /// newer than that.
    pub fn update_status_page(&self, number: u64, page: &mut PageBytes) {
        if let Some(saved) = self.saved_pages.get(&number) {
            *page = **saved;
        }
        let Outcomes { committed, aborted, .. } = &self.outcomes;
        let first = (number as u32).wrapping_mul(slru::XACTS_PER_PAGE);
        for word in (0..slru::XACTS_PER_PAGE).step_by(64).map(|nth| Xid(first + nth)) {
            let [committed, aborted, active] =
                [committed, aborted, &self.active].map(|set| set.word_of(word));
            if committed | aborted | active == 0 && Xid(word.0 + 63).precedes(self.first_new_xid) {
                continue;
            }
            for (bit, xid) in (0..64).map(|nth| (1 << nth, Xid(word.0 + nth))) {
                let status = match () {
                    _ if committed & bit != 0 => CommitStatus::Committed,
                    _ if aborted & bit != 0 => CommitStatus::Aborted,
                    _ if active & bit == 0 && xid.precedes(self.first_new_xid) => continue,
                    _ => CommitStatus::Unfinished,
                };
                if committed & bit == 0 && slru::status(page, xid) == CommitStatus::Committed {
                    self.later_commit.get_or_init(|| xid);
                }
                slru::set_status(page, xid, status);
            }
        }
    }
}

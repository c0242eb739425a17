//! Makes the copy's `pg_xact`, its `pg_multixact` and its hint bits agree with the settled outcomes.

use super::{copy::PageCondition, state::Repair};
use crate::{
    base::types::{Fork, Locator, Tid, Xid, XidStatus},
    cluster::{Block, ForkFiles, PageReader, Relation},
    format::{
        heap::{Infomask, TupleHeader},
        page::{BLOCK_SIZE, edit::PageEditor},
        slru::{self, CommitStatus, SlruFolder},
        tuples_in,
    },
    recovery::{Outcomes, edit_header},
    source::Source,
};

use super::{clues::later_offset, multixacts::read_multixact, outcomes::SettledOutcomes};
use crate::{base::types::MultiXactId, format::control::Checkpoint};

impl Repair<'_> {
    /// Gives the copy each page of `pg_xact` for the xids from `oldest` to `next`, with the settled outcomes.
    pub(super) fn write_outcomes(&self, settled: &SettledOutcomes, oldest: Xid, next: Xid) {
        let files = &self.copy.files;
        let parts = if oldest.0 <= next.0 {
            vec![oldest..=next]
        } else {
            vec![oldest..=Xid(u32::MAX), Xid(0)..=next]
        };
        for part in parts {
            self.extend_log(
                SlruFolder::XACT,
                slru::status_page(*part.start()),
                slru::status_page(*part.end()),
            );
        }
        for number in self.distrusted_status_pages.numbers() {
            let (path, offset) = SlruFolder::XACT.locate(number);
            files.write_at(&path, &[0; BLOCK_SIZE], offset);
        }
        for (xids, status) in [
            (&settled.all.committed, CommitStatus::Committed),
            (&settled.all.aborted, CommitStatus::Aborted),
        ] {
            let mut xids = xids.in_order().peekable();
            while let Some(number) = xids.peek().map(|&xid| slru::status_page(xid)) {
                self.edit_log_page(SlruFolder::XACT, number, |page| {
                    std::iter::from_fn(|| xids.next_if(|&xid| slru::status_page(xid) == number))
                        .for_each(|xid| slru::set_status(page, xid, status))
                });
            }
        }
    }

    /// Gives the copy every page of `pg_multixact` from the oldest multixact to the next. One that is lost, and that
    /// no tuple has any more, gets no members.
    pub(super) fn write_multixact_logs(&mut self, new: &Checkpoint) {
        let (dialect, Checkpoint { oldest_multi, next_multi, .. }) = (self.copy.dialect, *new);
        let page_of = |multi| slru::offset_page(MultiXactId(multi), dialect);
        let parts = if oldest_multi.0 <= next_multi.0 {
            vec![oldest_multi.0..=next_multi.0]
        } else {
            vec![oldest_multi.0..=u32::MAX, 1..=next_multi.0]
        };
        let is_short = parts
            .iter()
            .filter(|part| {
                self.extend_log(SlruFolder::OFFSETS, page_of(*part.start()), page_of(*part.end()))
            })
            .count()
            > 0;
        let has_new_counters = self.original.moment().is_none_or(|known| {
            (known.next_multi, known.next_multi_offset, known.oldest_multi)
                != (next_multi, new.next_multi_offset, oldest_multi)
        });
        let (cluster, mut first_member) = (&self.original.cluster, new.next_multi_offset);
        let logs = &mut cluster.logs.transactions.reader();
        let oldest =
            (oldest_multi != next_multi).then(|| read_multixact(cluster, logs, oldest_multi));
        self.clues.has_lost_multixacts |= is_short && oldest_multi != next_multi
            || has_new_counters
            || matches!(oldest, Some(None));
        if self.clues.has_lost_multixacts {
            let mut multis = parts.into_iter().flatten().rev().peekable();
            let mut is_readable =
                |multi| read_multixact(cluster, logs, MultiXactId(multi)).is_some();
            while let Some(number) = multis.peek().map(|&multi| page_of(multi)) {
                self.edit_log_page(SlruFolder::OFFSETS, number, |page| {
                    while let Some(multi) = multis.next_if(|&multi| page_of(multi) == number) {
                        // An offset is also the end of the multixact before it.
                        let is_kept = multi != next_multi.0
                            && (is_readable(multi)
                                || multi != oldest_multi.0 && is_readable(multi.wrapping_sub(1)));
                        let stored = slru::offset(page, MultiXactId(multi), dialect);
                        if is_kept
                            && stored != 0
                            && later_offset(stored, first_member) == first_member
                        {
                            first_member = stored;
                        }
                        slru::set_offset(page, MultiXactId(multi), first_member, dialect);
                    }
                });
            }
        } else if oldest.is_some() {
            first_member = logs.first_member_of(oldest_multi).unwrap_or(first_member);
        }
        let (first, last) =
            (slru::member_page(first_member), slru::member_page(new.next_multi_offset));
        let parts = if first <= last {
            vec![(first, last)]
        } else {
            vec![(first, slru::member_page(u32::MAX.into())), (0, last)]
        };
        for (first, last) in parts {
            self.extend_log(SlruFolder::members(dialect), first, last);
        }
    }

    /// Makes the files of a transaction log long enough for these pages. Returns whether any was too short.
    fn extend_log(&self, log: SlruFolder, first: u64, last: u64) -> bool {
        let short = log
            .files_of(first..=last)
            .filter(|(path, len)| !self.copy.files.stat(path).is_ok_and(|stat| stat.len >= *len));
        short.map(|(path, len)| self.copy.files.set_len(&path, len)).count() > 0
    }

    /// Changes one page of a transaction log. A page that cannot be read starts as zeros.
    fn edit_log_page(
        &self,
        log: SlruFolder,
        number: u64,
        edit: impl FnOnce(&mut [u8; BLOCK_SIZE]),
    ) {
        let ((path, offset), mut page) = (log.locate(number), [0; BLOCK_SIZE]);
        let read = self.copy.files.open(&path).and_then(|file| file.read_at(&mut page, offset));
        let before = page;
        edit(&mut page);
        if page != before || !matches!(read, Ok(BLOCK_SIZE)) {
            self.copy.files.write_at(&path, &page, offset);
        }
    }

    /// Clears the hint bits that disagree with the settled outcomes.
    pub(super) fn clear_wrong_hints(&self, relation: &Relation, file: Locator, settled: &Outcomes) {
        let Some(fork) = ForkFiles::open_without_findings(relation, Fork::Main) else { return };
        let wrong_bits = |header: &TupleHeader| {
            let wrong = |xid, [committed, aborted]: [Infomask; 2]| match settled.of(xid) {
                Some(XidStatus::Committed) => aborted,
                Some(_) => committed,
                None => Infomask::empty(),
            };
            let has_updater = !header.xmax_only_locks()
                && !header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI);
            let of_xmin = (!header.is_frozen()).then(|| {
                wrong(header.t_xmin, [Infomask::HEAP_XMIN_COMMITTED, Infomask::HEAP_XMIN_INVALID])
            });
            let of_xmax = has_updater.then(|| {
                wrong(header.t_xmax, [Infomask::HEAP_XMAX_COMMITTED, Infomask::HEAP_XMAX_INVALID])
            });
            of_xmin.into_iter().chain(of_xmax).collect::<Infomask>() & header.t_infomask
        };
        let mut pages = PageReader::new(&fork, 0..fork.block_count());
        for block in fork.blocks() {
            let Block::Sound(page) = pages.peek(block) else { continue };
            let headers = tuples_in(page)
                .filter(|_| page.special().is_empty())
                .filter_map(|(lp, tuple)| Some((Tid { block, lp }, TupleHeader::of(tuple)?)));
            let wrong: Vec<_> = headers
                .filter(|(_, header)| !wrong_bits(header).is_empty())
                .map(|(tid, _)| tid.lp)
                .collect();
            if let Some((mut bytes, PageCondition::Sound)) =
                wrong.first().map(|_| self.copy.read_page(file, block))
            {
                let mut editor = PageEditor::open(&mut bytes).expect("it is sound");
                wrong.into_iter().for_each(|lp| {
                    drop(edit_header(&mut editor, lp, |header| {
                        header.t_infomask -= wrong_bits(header)
                    }))
                });
                self.copy.write_page(file, block, &mut bytes);
            }
        }
    }
}

//! From a mismatch to a finding. Each is only a suspect until it is clear that no change since the
//! last checkpoint explains it, and each fault is charged once.

use std::mem;

use super::{
    link_marks::{LinkMark, LinkMarks},
    recent_changes::RecentChanges,
};
use crate::{
    base::{
        finding::{Code, Defect, Finding, Findings, Severity, defect},
        types::{BlockNumber, Count, Fork, Lsn, OffsetNumber},
    },
    cluster::{Block, Faults, ForkFiles, PageFault, PageReader},
    datadir::MAX_LSN_AHEAD,
    format::page::{BLOCK_SIZE, Page},
    recovery::ChangesSinceCheckpoint,
};

/// How many may wait for the WAL to be asked.
const MOST_SUSPECTS: usize = 4096;
const MOST_DISPUTES: usize = 1000;

/// More damaged items than this on one page are taken for one fault.
const MOST_SEPARATE_FAULTS: usize = 2;

pub type Witness<'a> = (&'a ForkFiles<'a>, BlockNumber);

pub struct Suspect<'a> {
    pub block: BlockNumber,
    pub lp: Option<OffsetNumber>,
    pub attnum: Option<usize>,
    pub defect: Defect,
    pub count: u64,
    /// The page that it disagrees with.
    pub other: Option<Witness<'a>>,
    /// Whether a change that left no newer page behind, such as a truncation, could explain it.
    pub needs_wal: bool,
}

impl<'a> Suspect<'a> {
    pub fn new(block: BlockNumber, defect: Defect) -> Self {
        Self { block, lp: None, attnum: None, defect, count: 1, other: None, needs_wal: false }
    }

    pub fn at(self, lp: OffsetNumber) -> Self {
        Self { lp: Some(lp), ..self }
    }

    pub fn against(self, fork: &'a ForkFiles<'a>, block: BlockNumber) -> Self {
        Self { other: Some((fork, block)), ..self }
    }

    pub fn needing_wal(self, needs_wal: bool) -> Self {
        Self { needs_wal, ..self }
    }
}

/// What an inquiry into some blocks of one fork found.
#[derive(Default)]
pub struct Outcome {
    pub findings: Findings,
    /// Those between two pages of the fork, each with the second. Either may be at fault.
    pub disputes: Vec<(Finding, BlockNumber)>,
    pub skipped: u64,
    /// Pages written since the redo point.
    pub recent: u64,
}

impl Outcome {
    pub fn merge(&mut self, later: Self) {
        self.findings.extend(later.findings);
        self.disputes.extend(later.disputes);
        self.disputes.truncate(MOST_DISPUTES);
        self.skipped += later.skipped;
        self.recent += later.recent;
    }
}

pub struct Inquiry<'a> {
    pub fork: &'a ForkFiles<'a>,
    pub flux: &'a RecentChanges,
    marks: Option<&'a LinkMarks>,
    faults: Faults<'a>,
    outcome: Outcome,
    suspects: Vec<Suspect<'a>>,
    skipped: Vec<BlockNumber>,
    newest: Option<(Lsn, BlockNumber)>,
    /// The page at hand.
    pub block: BlockNumber,
    pub is_recent: bool,
    /// What is wrong with its items.
    items: Vec<Suspect<'a>>,
}

impl<'a> Inquiry<'a> {
    pub fn new(
        fork: &'a ForkFiles<'a>,
        flux: &'a RecentChanges,
        marks: Option<&'a LinkMarks>,
    ) -> Self {
        Self {
            fork,
            flux,
            marks,
            faults: Faults::new(fork),
            outcome: Outcome::default(),
            suspects: Vec::new(),
            skipped: Vec::new(),
            newest: None,
            block: 0,
            is_recent: false,
            items: Vec::new(),
        }
    }

    /// Takes up the next page, and checks its header, checksum and LSN.
    pub fn open<'p>(&mut self, pages: &'p mut PageReader, block: BlockNumber) -> Block<'p> {
        let (read, fault) = pages.classify(block);
        self.block = block;
        self.is_recent = read.page().is_some_and(|page| is_recent(self.fork, &page));
        self.outcome.recent += u64::from(self.is_recent);
        match fault {
            None => {}
            Some(PageFault::Unverified(mismatch)) => {
                self.faults.report_unverified(block, &mismatch)
            }
            Some(PageFault::Damaged(defect)) => self.suspect(defect),
            Some(PageFault::Unreadable(defect)) => {
                self.skip(block);
                let was_removed = matches!(defect.code(), Code::FileMissing | Code::FileShrank);
                if !(was_removed && self.fork.relation.trust().is_being_written()) {
                    self.charge(Suspect::new(block, defect));
                }
            }
        }
        if let Block::Sound(page) = read {
            self.check_lsn(page.header.pd_lsn);
        }
        read
    }

    fn check_lsn(&mut self, lsn: Lsn) {
        let relation = self.fork.relation;
        let storage = &self.fork.relation.storage;
        // Unlogged pages keep old LSNs, or count their own.
        if !relation.is_logged() || !storage.trust.has_data_directory() {
            return;
        }
        let limit = match (self.flux.final_lsn, storage.trust.redo()) {
            _ if self.is_recent => return self.newest = self.newest.max(Some((lsn, self.block))),
            (Some(last), _) if lsn > last => format!("the WAL ends with the checkpoint at {last}"),
            (None, Some(redo)) if lsn.0.saturating_sub(redo.0) > MAX_LSN_AHEAD => {
                format!("the last checkpoint began at {redo}")
            }
            _ => return,
        };
        self.suspect(defect!(LsnInFuture, "pd_lsn is {lsn}, and {limit}"));
    }

    /// A fault in one item of the page at hand, which waits for [`Self::close`].
    #[cold]
    pub fn item(&mut self, lp: OffsetNumber, attnum: Option<usize>, defect: Defect) {
        if self.items.last().is_none_or(|last| last.lp != Some(lp)) {
            self.items.push(Suspect { attnum, ..Suspect::new(self.block, defect).at(lp) });
        }
    }

    pub fn has_damaged_items(&self) -> bool {
        !self.items.is_empty()
    }

    /// Says whether the page's items were all sound. `amend` can add what else bears on a fault.
    pub fn close(&mut self, page: &Page, amend: impl Fn(Suspect<'a>) -> Suspect<'a>) -> bool {
        if self.items.is_empty() {
            return true;
        }
        let mut items = mem::take(&mut self.items);
        if items.len() > MOST_SEPARATE_FAULTS {
            let (count, torn) = (items.len() as u64, torn(page, &items));
            items = vec![match torn {
                Some(defect) => Suspect::new(self.block, defect),
                None => Suspect { count, attnum: None, ..items.swap_remove(0) },
            }];
        }
        items.into_iter().for_each(|suspect| self.raise(amend(suspect)));
        false
    }

    /// A fault of the page at hand as a whole.
    #[cold]
    pub fn suspect(&mut self, defect: Defect) {
        self.raise(Suspect::new(self.block, defect));
    }

    /// For anything that the page at hand has a part in.
    #[cold]
    pub fn raise(&mut self, suspect: Suspect<'a>) {
        if !self.fork.relation.trust().may_yet_change() {
            self.charge(suspect);
        } else if self.is_recent {
            self.skip(self.block);
        } else {
            self.suspects.push(suspect);
            if self.suspects.len() == MOST_SUSPECTS {
                self.settle();
            }
        }
    }

    pub fn skip(&mut self, block: BlockNumber) {
        if self.skipped.last() != Some(&block) {
            self.skipped.push(block);
        }
    }

    /// Each page is read again, and after that the WAL.
    fn settle(&mut self) {
        let mut suspects = mem::take(&mut self.suspects);
        let mut excused: Vec<_> = suspects
            .extract_if(.., |suspect| {
                self.witnesses(suspect).any(|(fork, block)| is_recent_now(fork, block))
            })
            .collect();
        if !suspects.is_empty() {
            self.flux.with_wal(|wal| {
                excused.extend(suspects.extract_if(.., |suspect| {
                    self.witnesses(suspect).any(|witness| is_logged(witness, wal))
                        || suspect.needs_wal
                            && !wal.is_some_and(ChangesSinceCheckpoint::is_complete)
                }));
            });
        }
        excused.into_iter().for_each(|suspect| self.skip(suspect.block));
        suspects.into_iter().for_each(|suspect| self.charge(suspect));
    }

    fn witnesses(&self, suspect: &Suspect<'a>) -> impl Iterator<Item = Witness<'a>> + use<'a> {
        [(self.fork, suspect.block)].into_iter().chain(suspect.other)
    }

    fn charge(&mut self, suspect: Suspect) {
        let Suspect { block, lp, attnum, mut defect, count, other, .. } = suspect;
        let is_of_frame = matches!(defect.code(), Code::ChecksumMismatch | Code::PageHeaderInvalid);
        if is_of_frame && matches!(self.fork.fork, Fork::Fsm | Fork::Vm) {
            defect = defect.with_code(Code::MapPageDamaged);
        }
        let is_lost = matches!(defect.code(), Code::PageLost | Code::IndexPageLost);
        let mut finding =
            Finding { lp, attnum, count: Some(count), ..self.faults.place(block, defect) };
        // Here damage is the question, though the server shrugs it off in a map.
        if finding.code == Code::MapPageDamaged {
            finding.severity = Severity::Error;
        }
        let mark = |mark| self.marks.is_some_and(|marks| marks.set(block, mark));
        match other.filter(|(fork, _)| std::ptr::eq(*fork, self.fork) && self.marks.is_some()) {
            // Several links lead to each, so they are reported from their marks.
            _ if is_lost && mark(LinkMark::LOST) => {}
            Some((_, other)) if self.outcome.disputes.len() < MOST_DISPUTES => {
                self.outcome.disputes.push((finding, other));
            }
            Some(_) => {}
            None => {
                mark(LinkMark::DAMAGED);
                self.faults.findings.push(finding);
            }
        }
    }

    pub fn finish(mut self) -> Outcome {
        self.settle();
        if let Some((lsn, block)) = self.newest {
            let finding = || self.faults.place(block, defect!(LsnInFuture, "pd_lsn is {lsn}"));
            self.flux.meet_lsn(lsn, finding);
        }
        self.skipped.sort_unstable();
        self.skipped.dedup();
        Outcome {
            findings: self.faults.findings,
            skipped: self.skipped.len() as u64,
            ..self.outcome
        }
    }
}

/// A write is never torn inside the header.
#[inline]
fn is_recent(fork: &ForkFiles, page: &Page) -> bool {
    fork.relation.trust().is_ahead_of_checkpoint(page) && page.header.verify(BLOCK_SIZE).is_ok()
}

fn is_recent_now(fork: &ForkFiles, block: BlockNumber) -> bool {
    // Going back in a compressed archive means starting again.
    let mut pages = PageReader::random(fork);
    !fork.is_streamed() && pages.peek(block).page().is_some_and(|page| is_recent(fork, &page))
}

pub fn is_logged((fork, block): Witness, wal: Option<&ChangesSinceCheckpoint>) -> bool {
    wal.is_some_and(|wal| wal.has_changed(fork.relation, fork.fork, block))
}

/// A system writes a page in two halves. If only one got through, the line pointers in the first
/// lead to other bytes in the second, and to nothing wrong in their own.
fn torn(page: &Page, items: &[Suspect]) -> Option<Defect> {
    let is_in_second_half = |item: &Suspect| {
        let pointer = item.lp.and_then(|lp| page.line_pointer(lp));
        item.defect.code() != Code::LinePointerInvalid
            && pointer.is_some_and(|pointer| pointer.range().end > BLOCK_SIZE / 2)
    };
    let is_no_tuple = |item: &&Suspect| {
        matches!(item.defect.code(), Code::TupleHeaderInvalid | Code::IndexTupleInvalid)
    };
    let is_torn =
        items.iter().all(is_in_second_half) && items.iter().filter(is_no_tuple).count() > 1;
    is_torn.then(|| {
        defect!(
            PageTorn,
            "{} in its second half do not fit the line pointers in its first, as after a torn write",
            Count(items.len(), "item")
        )
    })
}

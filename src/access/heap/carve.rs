//! Carving: finding heap tuples without their line pointers, in free space or on a page whose
//! header is invalid.
//!
//! Pruning moves the remaining tuples to the end of the page, and does not clear the space that it
//! frees. Free space therefore holds whole dead tuples, stale copies of the tuples that moved, and
//! tuples whose end was overwritten. Only whole tuples are written over old ones, so a partly
//! overwritten tuple contains another tuple's header, or the start of one.

use std::{iter, ops::Range};

use crate::{
    base::types::{BlockNumber, INVALID_BLOCK, OffsetNumber, Xid},
    cluster::{ForkFiles, Relation},
    datum::{Attribute, Columns, Encoding, Printer, TypeStorage, Varlena},
    format::{
        decode::{Leaf, Reader, leaf_at},
        heap::{
            HeapTuple, Infomask, MAX_TUPLES, MIN_CTID_MARKER, TUPLE_HEADER_LEN, TupleHeader,
            UNUSED_BITS,
        },
        page::{BLOCK_SIZE, HEADER_LEN, LinePointer, LpState, MAXALIGN, Page, maxalign},
    },
};

/// Everything on a page that looks like a tuple header, with its offset, in order of offset.
pub type CandidateHeaders = [(usize, TupleHeader)];

/// A tuple that carving found. `range` is its position in the page.
pub struct CarvedTuple {
    pub range: Range<usize>,
    pub header: TupleHeader,
    /// On a page with an invalid header, the line pointer that still points to the tuple.
    pub lp: Option<OffsetNumber>,
    /// Whether the tuple is in the page's free space, in which case it cannot be live.
    pub is_in_free_space: bool,
    /// Whether the tuple's last bytes may belong to another tuple.
    may_be_overwritten: bool,
}

/// Searches pages for the tuples of one table.
pub struct Carver<'a> {
    attributes: &'a [Attribute],
    printer: Printer,
    block_count: BlockNumber,
    next_xid: Option<Xid>,
}

impl<'a> Carver<'a> {
    /// A carver for tuples that have these columns. `printer` checks that each value is valid for
    /// its type.
    pub fn new(attributes: &'a [Attribute], printer: Printer, fork: &ForkFiles) -> Self {
        Self::of_table(attributes, printer, fork.relation, fork.block_count())
    }

    /// Like [`Self::new`], for a table of `block_count` blocks.
    pub fn of_table(
        attributes: &'a [Attribute],
        printer: Printer,
        table: &Relation,
        block_count: BlockNumber,
    ) -> Self {
        Self { attributes, printer, block_count, next_xid: table.logs.transactions.next_xid() }
    }

    /// The tuples that match the columns exactly, from the end of the page downwards, which is
    /// oldest first. Searches the whole page if its header is invalid, and otherwise only free
    /// space.
    pub fn search(
        &self,
        page: &Page,
        block: BlockNumber,
        headers: &CandidateHeaders,
        is_header_invalid: bool,
    ) -> Vec<CarvedTuple> {
        let area = if is_header_invalid {
            0..BLOCK_SIZE
        } else {
            maxalign(page.gap().start)..page.gap().end
        };
        let xid_range = self.xid_range(headers);
        let mut found = Vec::new();
        for (nth, &(start, header)) in headers.iter().enumerate().rev() {
            let above = headers.get(nth + 1);
            let next = above.map_or(BLOCK_SIZE, |above| above.0);
            let bytes = page.bytes.get(start..next.min(area.end)).filter(|_| area.contains(&start));
            let Some(len) = bytes.and_then(|bytes| self.valid_tuple_len(bytes)) else { continue };
            let range = start..start + len;
            let lp = is_header_invalid.then(|| line_pointer_to(page, range.clone())).flatten();
            // A whole tuple is followed closely by another header. A small gap is allowed, because
            // the next tuple may have been overwritten from the middle of its header.
            let is_followed = next - maxalign(range.end) < TUPLE_HEADER_LEN;
            let may_be_overwritten = above.is_some_and(|(_, above)| {
                !were_neighbours(&header, above) && ends_in_header(page, &range, next, xid_range)
            });
            if lp.is_some() || is_followed {
                found.push(CarvedTuple {
                    lp,
                    range,
                    header,
                    is_in_free_space: !is_header_invalid,
                    may_be_overwritten,
                });
            }
        }
        if is_header_invalid {
            mark_free_space(page, block, &mut found);
        }
        found.retain(|tuple| !(tuple.is_in_free_space && tuple.may_be_overwritten));
        found
    }

    /// Everything on the page that looks like a tuple header, whether or not a whole tuple follows.
    pub fn headers(&self, page: &Page, block: BlockNumber) -> Vec<(usize, TupleHeader)> {
        // Padding is not cleared, so the end of a tuple and the remains of an old header can
        // together look like a header.
        let is_in_padding = |offset: usize, TupleHeader { t_ctid, .. }: &TupleHeader| {
            (self.block_count.max(block + 1)..INVALID_BLOCK).contains(&t_ctid.block)
                && self.header_at(page, offset + maxalign(TUPLE_HEADER_LEN)).is_some()
        };
        (0..BLOCK_SIZE)
            .step_by(MAXALIGN)
            .filter_map(|offset| Some((offset, self.header_at(page, offset)?)))
            .filter(|(offset, header)| !is_in_padding(*offset, header))
            .collect()
    }

    /// The oldest and the newest xid that are likely to have written to the page.
    fn xid_range(&self, headers: &CandidateHeaders) -> (Xid, Xid) {
        let mut xids = headers.iter().map(|(_, header)| header.t_xmin).chain(self.next_xid);
        let any = xids.next().unwrap_or_default();
        xids.fold((any, any), |(first, last), xid| (first.older(xid), last.newer(xid)))
    }

    fn header_at(&self, page: &Page, offset: usize) -> Option<TupleHeader> {
        let header = TupleHeader::of(page.bytes.get(offset..)?)?;
        let (natts, lp) = (usize::from(header.natts()), header.t_ctid.lp);
        let is_plausible = usize::from(header.t_hoff) == header.expected_hoff()
            && (1..=self.attributes.len()).contains(&natts)
            && header.t_infomask2.bits() & UNUSED_BITS == 0
            && !header.t_infomask.intersects(
                Infomask::HEAP_HASOID_OLD | Infomask::HEAP_MOVED_OFF | Infomask::HEAP_MOVED_IN,
            )
            && ((1..=MAX_TUPLES).contains(&lp.into()) || lp >= MIN_CTID_MARKER);
        is_plausible.then_some(header)
    }

    /// The length of the tuple at the start of `bytes`. `None` unless its infomask agrees with its
    /// columns, and each column holds a valid value of its type.
    fn valid_tuple_len(&self, bytes: &[u8]) -> Option<usize> {
        let tuple = HeapTuple::read(&mut Reader::new(bytes)).ok()?;
        let (mut columns, mut expected) = (Columns::new(&tuple), Infomask::empty());
        let mut text = Vec::new();
        for attribute in &self.attributes[..columns.natts()] {
            let value = columns.value(attribute.storage).ok()?;
            match value {
                None => expected |= Infomask::HEAP_HASNULL,
                Some(Varlena::External(_)) => expected |= Infomask::HEAP_HASEXTERNAL,
                Some(inline) => {
                    self.printer.print(&attribute.type_, &inline.inline().ok()?, &mut text).ok()?
                }
            }
            if value.is_some() && attribute.storage.len == TypeStorage::VARLENA {
                expected |= Infomask::HEAP_HASVARWIDTH;
            }
        }
        let shape =
            Infomask::HEAP_HASNULL | Infomask::HEAP_HASVARWIDTH | Infomask::HEAP_HASEXTERNAL;
        (tuple.header.t_infomask & shape == expected)
            .then(|| usize::from(tuple.header.t_hoff) + columns.position())
    }
}

/// Whether `above` was already in place when `below` was written or deleted. If so, `above` has not
/// overwritten any of `below`.
fn were_neighbours(below: &TupleHeader, above: &TupleHeader) -> bool {
    below.t_xmax.is_normal() && below.t_xmax == above.t_xmax
        || below.t_xmin == above.t_xmin && below.t_ctid.lp.wrapping_sub(above.t_ctid.lp) == 1
}

/// Whether the last bytes of `tuple` may be the xmin and xmax of another header, the rest of which
/// was overwritten by the tuple at offset `next`.
fn ends_in_header(
    page: &Page,
    tuple: &Range<usize>,
    next: usize,
    (first, last): (Xid, Xid),
) -> bool {
    let is_in_range = |xid: Xid| xid.is_normal() && !xid.precedes(first) && !last.precedes(xid);
    let starts_header = |&offset: &usize| {
        let [t_xmin, t_xmax] = [offset, offset + Xid::LEN].map(|at| leaf_at(page.bytes, at));
        is_in_range(t_xmin) && (t_xmax == Xid::INVALID || is_in_range(t_xmax))
    };
    // The partly overwritten header may itself have overwritten part of another header.
    let below =
        |&above: &usize| [above - MAXALIGN, above - 2 * MAXALIGN].into_iter().find(starts_header);
    let lowest = iter::successors(Some(next), below).find(|&offset| offset < tuple.end);
    lowest.is_some_and(|offset| offset >= tuple.start + TUPLE_HEADER_LEN)
}

/// Reads the largest possible array of line pointers, ignoring `pd_lower`.
pub fn pointers<'a>(
    page: &Page<'a>,
) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
    (1..).zip(
        page.bytes[HEADER_LEN..]
            .chunks_exact(LinePointer::LEN)
            .take(MAX_TUPLES)
            .map(LinePointer::from_le),
    )
}

fn line_pointer_to(page: &Page, range: Range<usize>) -> Option<OffsetNumber> {
    pointers(page)
        .find(|(_, pointer)| pointer.state() == LpState::Normal && pointer.range() == range)
        .map(|(lp, _)| lp)
}

/// Marks the tuples that were in free space, on a page whose `pd_upper` cannot be trusted.
///
/// Free space starts at the first stale tuple: one whose line pointer is dead or redirected, or
/// that has a copy at a higher offset. Every tuple below it was in free space too, unless a line
/// pointer points to it.
fn mark_free_space(page: &Page, block: BlockNumber, found: &mut [CarvedTuple]) {
    let data = |tuple: &CarvedTuple| {
        &page.bytes[tuple.range.start + usize::from(tuple.header.t_hoff)..tuple.range.end]
    };
    let is_stale = |(nth, tuple): (usize, &CarvedTuple)| {
        let TupleHeader { t_ctid, t_xmin, .. } = tuple.header;
        let pointer = pointers(page).find(|&(lp, _)| t_ctid.block == block && lp == t_ctid.lp);
        let is_pruned = pointer.is_some_and(|(_, pointer)| {
            pointer.lp_len() == 0 && pointer.state() != LpState::Unused
        });
        let is_repeated = |above: &CarvedTuple| {
            let is_updated = !above.header.t_infomask.contains(Infomask::HEAP_XMAX_INVALID)
                && tuple.header.t_xmax != above.header.t_xmax;
            above.header.t_xmin == t_xmin
                && data(above) == data(tuple)
                && (above.header.t_ctid == t_ctid || is_updated)
        };
        tuple.lp.is_none() && (is_pruned || found[..nth].iter().any(is_repeated))
    };
    let first = found.iter().enumerate().position(is_stale).unwrap_or(found.len());
    found[first..].iter_mut().for_each(|tuple| tuple.is_in_free_space = tuple.lp.is_none());
}

/// The byte ranges of the tuples that carving finds on a TOAST table's page.
pub fn carve_chunks(
    columns: &[Attribute],
    fork: &ForkFiles,
    block: BlockNumber,
    page: &Page,
    is_header_invalid: bool,
) -> Vec<Range<usize>> {
    let carver = Carver::new(columns, Printer { encoding: Encoding::UTF8, dialect: None }, fork);
    let found = carver.search(page, block, &carver.headers(page, block), is_header_invalid);
    found.into_iter().map(|tuple| tuple.range).collect()
}

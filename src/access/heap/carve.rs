//! Heap tuples that no line pointer names: in free space, or on a page whose header is ruined.
//!
//! Pruning moves the tuples that stay to the end of the page, and clears nothing. So free space holds
//! whole tuples, stale copies of those that moved, and tuples whose end was overwritten. What overwrites
//! is always whole tuples, so such a splice has a header within it, or the start of one.

use std::{iter, ops::Range};

use crate::{
    base::types::{BlockNumber, INVALID_BLOCK, OffsetNumber, Xid},
    cluster::ForkFiles,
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

/// Each with its offset, in order.
pub type Headers = [(usize, TupleHeader)];

pub struct Found {
    pub range: Range<usize>,
    pub header: TupleHeader,
    /// On a ruined page, the line pointer that still names it.
    pub lp: Option<OffsetNumber>,
    /// Whether it lies where the page had given it up, so that it cannot be live.
    pub is_in_free_space: bool,
    may_be_spliced: bool,
}

pub struct Carver<'a> {
    attributes: &'a [Attribute],
    printer: Printer,
    block_count: BlockNumber,
    next_xid: Option<Xid>,
}

impl<'a> Carver<'a> {
    pub fn new(attributes: &'a [Attribute], printer: Printer, fork: &ForkFiles) -> Self {
        let next_xid = fork.relation.logs.transactions.next_xid();
        Self { attributes, printer, block_count: fork.block_count(), next_xid }
    }

    /// The tuples that fit the schema exactly, from the end of the page down, which is oldest first.
    pub fn search(
        &self,
        page: &Page,
        block: BlockNumber,
        headers: &Headers,
        is_ruined: bool,
    ) -> Vec<Found> {
        let area =
            if is_ruined { 0..BLOCK_SIZE } else { maxalign(page.gap().start)..page.gap().end };
        let era = self.era(headers);
        let mut found = Vec::new();
        for (nth, &(start, header)) in headers.iter().enumerate().rev() {
            let above = headers.get(nth + 1);
            let next = above.map_or(BLOCK_SIZE, |above| above.0);
            let bytes = page.bytes.get(start..next.min(area.end)).filter(|_| area.contains(&start));
            let Some(len) = bytes.and_then(|bytes| self.measure(bytes)) else { continue };
            let range = start..start + len;
            let lp = is_ruined.then(|| named_by(page, range.clone())).flatten();
            // The tuple that followed it may have been overwritten from within its header.
            let is_followed = next - maxalign(range.end) < TUPLE_HEADER_LEN;
            let may_be_spliced = above.is_some_and(|(_, above)| {
                !were_neighbours(&header, above) && ends_in_header(page, &range, next, era)
            });
            if lp.is_some() || is_followed {
                found.push(Found {
                    lp,
                    range,
                    header,
                    is_in_free_space: !is_ruined,
                    may_be_spliced,
                });
            }
        }
        if is_ruined {
            mark_free_space(page, block, &mut found);
        }
        found.retain(|tuple| !(tuple.is_in_free_space && tuple.may_be_spliced));
        found
    }

    /// All that look like one, whether their tuples are whole or not.
    pub fn headers(&self, page: &Page, block: BlockNumber) -> Vec<(usize, TupleHeader)> {
        // A tuple's padding is not cleared, so its last bytes and an old header's may look like one.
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

    /// The first and the last transaction that are likely to have written to the page.
    fn era(&self, headers: &Headers) -> (Xid, Xid) {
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

    /// The length of the tuple that `bytes` start with, if its header agrees with its columns, and each
    /// of those is a value of its type.
    fn measure(&self, bytes: &[u8]) -> Option<usize> {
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

/// Whether `above` lay there already when `below` was written or died, and so overwrote nothing of it.
fn were_neighbours(below: &TupleHeader, above: &TupleHeader) -> bool {
    below.t_xmax.is_normal() && below.t_xmax == above.t_xmax
        || below.t_xmin == above.t_xmin && below.t_ctid.lp.wrapping_sub(above.t_ctid.lp) == 1
}

/// Whether a tuple's last bytes may be the xids of a header whose rest the tuple at `next` overwrote.
fn ends_in_header(
    page: &Page,
    tuple: &Range<usize>,
    next: usize,
    (first, last): (Xid, Xid),
) -> bool {
    let is_of_era = |xid: Xid| xid.is_normal() && !xid.precedes(first) && !last.precedes(xid);
    let starts_header = |&offset: &usize| {
        let [t_xmin, t_xmax] = [offset, offset + Xid::LEN].map(|at| leaf_at(page.bytes, at));
        is_of_era(t_xmin) && (t_xmax == Xid::INVALID || is_of_era(t_xmax))
    };
    // That header may have cut another short in its turn.
    let below =
        |&above: &usize| [above - MAXALIGN, above - 2 * MAXALIGN].into_iter().find(starts_header);
    let lowest = iter::successors(Some(next), below).find(|&offset| offset < tuple.end);
    lowest.is_some_and(|offset| offset >= tuple.start + TUPLE_HEADER_LEN)
}

/// Where the line pointers would be, whatever `pd_lower` says.
fn pointers<'a>(page: &Page<'a>) -> impl Iterator<Item = (OffsetNumber, LinePointer)> + use<'a> {
    (1..).zip(
        page.bytes[HEADER_LEN..]
            .chunks_exact(LinePointer::LEN)
            .take(MAX_TUPLES)
            .map(LinePointer::from_le),
    )
}

fn named_by(page: &Page, range: Range<usize>) -> Option<OffsetNumber> {
    pointers(page)
        .find(|(_, pointer)| pointer.state() == LpState::Normal && pointer.range() == range)
        .map(|(lp, _)| lp)
}

/// Without `pd_upper`, free space shows by its first stale copy: one whose line pointer says otherwise, or
/// that a tuple further up repeats. All below that was free too, unless a line pointer names it.
fn mark_free_space(page: &Page, block: BlockNumber, found: &mut [Found]) {
    let data = |tuple: &Found| {
        &page.bytes[tuple.range.start + usize::from(tuple.header.t_hoff)..tuple.range.end]
    };
    let is_stale = |(nth, tuple): (usize, &Found)| {
        let TupleHeader { t_ctid, t_xmin, .. } = tuple.header;
        let pointer = pointers(page).find(|&(lp, _)| t_ctid.block == block && lp == t_ctid.lp);
        let is_given_up = pointer.is_some_and(|(_, pointer)| {
            pointer.lp_len() == 0 && pointer.state() != LpState::Unused
        });
        let is_repeated = |above: &Found| {
            let is_updated = !above.header.t_infomask.contains(Infomask::HEAP_XMAX_INVALID)
                && tuple.header.t_xmax != above.header.t_xmax;
            above.header.t_xmin == t_xmin
                && data(above) == data(tuple)
                && (above.header.t_ctid == t_ctid || is_updated)
        };
        tuple.lp.is_none() && (is_given_up || found[..nth].iter().any(is_repeated))
    };
    let first = found.iter().enumerate().position(is_stale).unwrap_or(found.len());
    found[first..].iter_mut().for_each(|tuple| tuple.is_in_free_space = tuple.lp.is_none());
}

/// Where the carved tuples of a TOAST table's page lie.
pub fn carve_chunks(
    columns: &[Attribute],
    fork: &ForkFiles,
    block: BlockNumber,
    page: &Page,
    is_ruined: bool,
) -> Vec<Range<usize>> {
    let carver = Carver::new(columns, Printer { encoding: Encoding::UTF8, dialect: None }, fork);
    let found = carver.search(page, block, &carver.headers(page, block), is_ruined);
    found.into_iter().map(|tuple| tuple.range).collect()
}

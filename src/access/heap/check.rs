//! The check of a heap page.

use super::{check_chains::Chains, check_plain, checked_tuple::CheckedTuple};
use crate::{
    access::shared::{
        check::{
            CheckedTable, IndexTargets, Inquiry, Limits, RowCheck, RowFacts, StoredValues, Suspect,
            TableCheck, TablePageCheck, check_overlaps,
        },
        space::RowSet,
    },
    base::{
        finding::{Defect, defect},
        types::{OffsetNumber, Tid, XidStatus},
    },
    cluster::{Kind, MapCursor, RowState, StatusReader, heap_row_state, inserter_status},
    datum::Columns,
    format::{
        decode::Reader,
        heap,
        heap::{HeapTuple, Infomask, TupleHeader},
        page::{BLOCK_SIZE, LinePointer, LpState, Page, PageFlags},
        sequence, vm,
    },
};

/// A heap table has nothing to check beside its pages.
pub struct HeapTableCheck;

impl TableCheck for HeapTableCheck {
    fn page_check<'a>(&'a self, table: &'a CheckedTable<'a>) -> Box<dyn TablePageCheck<'a> + 'a> {
        Box::new(HeapCheck::new(table))
    }
}

struct HeapCheck<'a> {
    table: &'a CheckedTable<'a>,
    statuses: StatusReader<'a>,
    limits: Option<Limits>,
    vm: MapCursor<'a>,
    chains: Chains,
    /// Pages are like their neighbours, so after one with links the shortcut is not tried.
    had_links: bool,
}

impl<'a> HeapCheck<'a> {
    pub fn new(table: &'a CheckedTable<'a>) -> Self {
        let relation = table.relation;
        Self {
            table,
            statuses: relation.statuses(),
            limits: Limits::of(relation),
            vm: MapCursor::quiet(table.vm),
            chains: Chains::default(),
            had_links: false,
        }
    }

    #[inline(always)]
    fn version<'p>(
        &mut self,
        page: &Page<'p>,
        pointer: LinePointer,
        tid: Tid,
        is_recent: bool,
    ) -> Result<CheckedTuple<'p>, Defect> {
        let bytes = page.item(pointer, heap::ITEM_RULES)?;
        let header = HeapTuple::read(&mut Reader::new(bytes))?.header;
        check_flags(&header)?;
        if let Some(limits) = &self.limits {
            limits.check(&header, is_recent, &mut self.statuses)?;
        }
        let (inserter, state) =
            match header.is_frozen() || self.table.flux.horizon.has_ended(header.t_xmin) {
                true => (
                    inserter_status(&header, &mut self.statuses),
                    heap_row_state(&header, tid, &mut self.statuses),
                ),
                false => (XidStatus::Unknown, RowState::Unknown),
            };
        let is_required = matches!(state, RowState::Live | RowState::Deleting);
        Ok(CheckedTuple { header, bytes, inserter, state, is_required })
    }

    /// The roots of a page that the shortcut finds sound.
    fn accept(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &Inquiry,
    ) -> Option<IndexTargets> {
        let (block, bits) = (inquiry.block, self.vm.visibility(inquiry.block));
        let is_flagged = page.header.pd_flags.contains(PageFlags::PD_ALL_VISIBLE);
        if !self.table.takes_shortcuts
            || self.had_links
            || self.table.chunks.is_some()
            || map_fault(bits, is_flagged).is_some()
        {
            return None;
        }
        let roots = check_plain::accept(page, block, rows, !is_flagged, &mut |pointer, tid| {
            let version = self.version(page, pointer, tid, inquiry.is_recent).ok()?;
            (!is_flagged || version.breach(bits).is_none()).then_some(version)
        });
        if roots.is_none() {
            rows.end_page(block, false);
        }
        roots
    }

    /// The map may say less than is true, but never more.
    fn check_visibility(
        &mut self,
        page: &Page,
        versions: &[Option<CheckedTuple>],
        inquiry: &mut Inquiry<'a>,
    ) {
        let bits = self.vm.visibility(inquiry.block);
        let is_flagged = page.header.pd_flags.contains(PageFlags::PD_ALL_VISIBLE);
        let breach = |(lp, pointer): (OffsetNumber, LinePointer)| {
            let cause = match &versions[usize::from(lp)] {
                None if pointer.state() == LpState::Dead => {
                    "all-visible, and this line pointer is dead".into()
                }
                version => version.as_ref()?.breach(bits)?,
            };
            Some((Some(lp), format!("the page is marked {cause}")))
        };
        let (lp, cause) = match map_fault(bits, is_flagged) {
            Some(cause) => (None, cause.into()),
            _ if !is_flagged => return,
            _ => match page.line_pointers().find_map(breach) {
                Some(breach) => breach,
                None => return,
            },
        };
        let other = self.table.vm.filter(|_| bits.all_visible || bits.all_frozen);
        let suspect = Suspect::new(inquiry.block, defect!(VisibilityMapWrong, "{cause}"));
        inquiry.raise(Suspect {
            lp,
            other: other.map(|map| (map, vm::locate(inquiry.block).0)),
            ..suspect
        });
    }
}

impl<'a> TablePageCheck<'a> for HeapCheck<'a> {
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<IndexTargets> {
        let (block, count, kind) =
            (inquiry.block, page.line_pointer_count(), self.table.relation.kind);
        let is_sequence =
            sequence::is_sequence_page(page) && kind.is_none_or(|kind| kind == Kind::Sequence);
        if !is_sequence && !page.special().is_empty() {
            let pd_special = page.header.pd_special;
            inquiry.suspect(defect!(
                PageKindWrong,
                "pd_special is {pd_special}, and a heap page has {BLOCK_SIZE}"
            ));
            return None;
        }
        if count > heap::MAX_TUPLES {
            let most = heap::MAX_TUPLES;
            inquiry.suspect(defect!(
                PageHeaderInvalid,
                "pd_lower gives it {count} line pointers, of at most {most}"
            ));
            return None;
        }

        let is_apart = check_overlaps(
            page,
            heap::ITEM_RULES,
            |pointer| pointer.state() == LpState::Normal,
            inquiry,
        );
        if is_apart && let Some(roots) = self.accept(page, rows, inquiry) {
            return Some(roots);
        }

        let mut roots = IndexTargets { targets: RowSet::first(count), required: RowSet::NONE };
        let mut versions = vec![None; count + 1];
        let mut has_links = false;
        for (lp, pointer) in page.line_pointers().filter(|_| is_apart) {
            let state = pointer.state();
            if state != LpState::Normal {
                if let len @ 1.. = pointer.lp_len() {
                    let defect =
                        defect!(LinePointerInvalid, "it is {state}, so lp_len {len} must be 0");
                    inquiry.item(lp, None, defect);
                }
                roots.targets.set(lp, state != LpState::Unused);
                has_links |= state == LpState::Redirect;
                continue;
            }
            match self.version(page, pointer, Tid { block, lp }, inquiry.is_recent) {
                Ok(version @ CheckedTuple { header, .. }) => {
                    if header.is_heap_only() {
                        roots.targets.set(lp, false);
                        has_links = true;
                    }
                    let Tid { block: next_block, lp: next } = header.t_ctid;
                    has_links |= next != lp && next_block == block && header.is_changed();
                    versions[usize::from(lp)] = Some(version);
                }
                Err(defect) => inquiry.item(lp, None, defect),
            }
        }
        self.had_links = has_links;
        if has_links && !inquiry.has_damaged_items() {
            self.chains.check(page, &versions, &mut self.statuses, inquiry);
        }

        let (is_linked, mut values) = (!inquiry.has_damaged_items(), StoredValues::default());
        for (version, lp) in versions.iter().zip(0..) {
            let Some(version) = version else { continue };
            let root =
                (is_linked && version.is_required).then(|| self.chains.root_of(lp, &versions));
            let root = root.flatten().filter(|&root| !roots.required.contains(root));
            root.into_iter().for_each(|root| roots.required.insert(root));
            let row = RowFacts {
                lp,
                root,
                has_external: version.header.t_infomask.contains(Infomask::HEAP_HASEXTERNAL),
                is_committed: version.inserter == XidStatus::Committed,
                is_aborted: version.inserter == XidStatus::Aborted,
            };
            rows.check(
                row,
                Columns::new(&HeapTuple::from_verified(version.header, version.bytes)),
                &mut values,
                inquiry,
            );
        }
        inquiry.close(page, |suspect| self.table.amend(suspect)).then(|| {
            self.check_visibility(page, &versions, inquiry);
            roots
        })
    }
}

#[inline(always)]
fn check_flags(header: &TupleHeader) -> Result<(), Defect> {
    let has = |flags| header.t_infomask.contains(flags);
    let problem = if usize::from(header.t_hoff) != header.expected_hoff() {
        let (t_hoff, expected, natts) = (header.t_hoff, header.expected_hoff(), header.natts());
        return Err(defect!(
            TupleHeaderInvalid,
            "t_hoff is {t_hoff}, and its flags and {natts} attributes give {expected}"
        ));
    } else if has(Infomask::HEAP_XMAX_COMMITTED | Infomask::HEAP_XMAX_IS_MULTI) {
        "HEAP_XMAX_COMMITTED is set, which a multixact never has"
    } else if header.is_hot_updated() && header.t_xmax.valid().is_none() {
        "HEAP_HOT_UPDATED is set, and t_xmax is 0"
    } else if header.is_heap_only() && !has(Infomask::HEAP_UPDATED) {
        "HEAP_ONLY_TUPLE is set without HEAP_UPDATED"
    } else {
        return Ok(());
    };
    Err(defect!(TupleFlagsInvalid, "{problem}"))
}

fn map_fault(bits: vm::Visibility, is_flagged: bool) -> Option<&'static str> {
    match (bits.all_visible, bits.all_frozen) {
        (true, _) if !is_flagged => {
            Some("the map has the page as all-visible, and PD_ALL_VISIBLE is not set")
        }
        (false, true) => Some("the map has the page as all-frozen, but not as all-visible"),
        _ => None,
    }
}

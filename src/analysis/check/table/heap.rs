//! The check of a heap page.

use super::{
    PageCheck, Roots, TableScan,
    chains::Chains,
    plain,
    rows::{Row, RowCheck},
    xids::Limits,
};
use crate::{
    analysis::check::{
        inquiry::{Inquiry, Suspect},
        overlaps::check_overlaps,
        values::Values,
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
        heap::{Infomask, Tuple, TupleHeader},
        page::{BLOCK_SIZE, LinePointer, LpState, Page, PageFlags},
        sequence, vm,
    },
    table::RowSet,
};

/// A tuple whose header is sound.
#[derive(Clone, Copy)]
pub struct Version<'p> {
    pub header: TupleHeader,
    bytes: &'p [u8],
    /// Unknown for one that had not ended by the redo point.
    pub inserter: XidStatus,
    state: RowState,
    /// Whether it is a row that every index must lead to.
    pub is_required: bool,
}

impl Version<'_> {
    /// What a page that has `PD_ALL_VISIBLE` is wrongly marked as, given this tuple.
    fn breach(&self, bits: vm::Visibility) -> Option<String> {
        if self.state.is_dead() || self.state == RowState::Inserting {
            return Some(format!("all-visible, and this row is {}", self.state));
        }
        (bits.all_frozen && needs_freezing(&self.header))
            .then(|| "all-frozen, and this row is not frozen".into())
    }
}

pub struct HeapCheck<'a> {
    scan: &'a TableScan<'a>,
    statuses: StatusReader<'a>,
    limits: Option<Limits>,
    vm: MapCursor<'a>,
    chains: Chains,
    /// Pages are like their neighbours, so after one with links the shortcut is not tried.
    had_links: bool,
}

impl<'a> HeapCheck<'a> {
    pub fn new(scan: &'a TableScan<'a>) -> Self {
        let relation = scan.job.relation;
        Self {
            scan,
            statuses: relation.statuses(),
            limits: Limits::of(relation),
            vm: MapCursor::quiet(scan.job.vm.as_ref()),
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
    ) -> Result<Version<'p>, Defect> {
        let bytes = page.item(pointer, heap::ITEM_RULES)?;
        let header = Tuple::read(&mut Reader::new(bytes))?.header;
        check_flags(&header)?;
        if let Some(limits) = &self.limits {
            limits.check(&header, is_recent, &mut self.statuses)?;
        }
        let (inserter, state) =
            match header.is_frozen() || self.scan.flux.horizon.has_ended(header.t_xmin) {
                true => (
                    inserter_status(&header, &mut self.statuses),
                    heap_row_state(&header, tid, &mut self.statuses),
                ),
                false => (XidStatus::Unknown, RowState::Unknown),
            };
        let is_required = matches!(state, RowState::Live | RowState::Deleting);
        Ok(Version { header, bytes, inserter, state, is_required })
    }

    /// The roots of a page that the shortcut finds sound.
    fn accept(&mut self, page: &Page, rows: &mut RowCheck, inquiry: &Inquiry) -> Option<Roots> {
        let (block, bits) = (inquiry.block, self.vm.visibility(inquiry.block));
        let is_flagged = page.header.pd_flags.contains(PageFlags::PD_ALL_VISIBLE);
        if self.had_links || self.scan.chunks.is_some() || map_fault(bits, is_flagged).is_some() {
            return None;
        }
        let roots = plain::accept(page, block, rows, !is_flagged, &mut |pointer, tid| {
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
        versions: &[Option<Version>],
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
        let other = self.scan.job.vm.as_ref().filter(|_| bits.all_visible || bits.all_frozen);
        let suspect = Suspect::new(inquiry.block, defect!(VisibilityMapWrong, "{cause}"));
        inquiry.raise(Suspect {
            lp,
            other: other.map(|map| (map, vm::locate(inquiry.block).0)),
            ..suspect
        });
    }
}

impl<'a> PageCheck<'a> for HeapCheck<'a> {
    fn check(
        &mut self,
        page: &Page,
        rows: &mut RowCheck,
        inquiry: &mut Inquiry<'a>,
    ) -> Option<Roots> {
        let (block, count, kind) =
            (inquiry.block, page.line_pointer_count(), self.scan.job.relation.kind);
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

        let mut roots = Roots { targets: RowSet::first(count), required: RowSet::NONE };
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
                Ok(version @ Version { header, .. }) => {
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

        let (is_linked, mut values) = (!inquiry.has_damaged_items(), Values::default());
        for (version, lp) in versions.iter().zip(0..) {
            let Some(version) = version else { continue };
            let root =
                (is_linked && version.is_required).then(|| self.chains.root_of(lp, &versions));
            let root = root.flatten().filter(|&root| !roots.required.contains(root));
            root.into_iter().for_each(|root| roots.required.insert(root));
            let row = Row {
                lp,
                root,
                has_external: version.header.t_infomask.contains(Infomask::HEAP_HASEXTERNAL),
                is_committed: version.inserter == XidStatus::Committed,
                is_aborted: version.inserter == XidStatus::Aborted,
            };
            rows.check(
                row,
                Columns::new(&Tuple::of_sound(version.header, version.bytes)),
                &mut values,
                inquiry,
            );
        }
        inquiry.close(page, |suspect| self.scan.amend(suspect)).then(|| {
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

fn needs_freezing(header: &TupleHeader) -> bool {
    let is_multi = header.t_infomask.contains(Infomask::HEAP_XMAX_IS_MULTI);
    !header.is_frozen() && header.t_xmin.is_normal()
        || header.t_xmax.is_normal()
        || is_multi && header.t_xmax.0 != 0
}

//! The links between the versions of a row on one heap page.

use super::checked_tuple::CheckedTuple;
use crate::{
    access::shared::check::Inquiry,
    base::{
        finding::{Defect, defect},
        types::{OffsetNumber, XidStatus},
    },
    cluster::{StatusReader, heap_updater},
    format::{
        heap::Infomask2,
        page::{LpState, Page},
    },
};

/// Reuses its memory from page to page.
#[derive(Default)]
pub struct Chains {
    /// By line pointer: the redirect or the tuple that leads to it, or 0.
    predecessors: Vec<OffsetNumber>,
}

impl Chains {
    /// `versions` are by line pointer, and all sound.
    pub fn check(
        &mut self,
        page: &Page,
        versions: &[Option<CheckedTuple>],
        statuses: &mut StatusReader,
        inquiry: &mut Inquiry,
    ) {
        self.predecessors.clear();
        self.predecessors.resize(versions.len(), 0);
        let version = |lp: OffsetNumber| versions.get(usize::from(lp)).and_then(Option::as_ref);
        let mut is_any_link_unknown = false;
        for (lp, pointer) in page.line_pointers() {
            let linked = match version(lp) {
                None if pointer.state() == LpState::Redirect => {
                    let next = pointer.lp_off();
                    check_redirect(page, next, version(next)).and_then(|()| self.link(lp, next))
                }
                Some(old @ CheckedTuple { header, .. }) if header.is_changed() => {
                    let next = header.t_ctid.lp;
                    let Some(new) = version(next)
                        .filter(|_| header.t_ctid.block == inquiry.block && next != lp)
                    else {
                        continue;
                    };
                    // A pruned successor's place may have gone to another row.
                    match heap_updater(header, statuses) {
                        Some(updater) if updater == new.header.t_xmin => {
                            self.link(lp, next).and_then(|()| check_update(old, new, next))
                        }
                        updater => {
                            is_any_link_unknown |= updater.is_none();
                            continue;
                        }
                    }
                }
                _ => continue,
            };
            linked.unwrap_or_else(|defect| inquiry.item(lp, None, defect));
        }
        if is_any_link_unknown || inquiry.has_damaged_items() {
            return;
        }
        for (lp, _) in page.line_pointers() {
            if version(lp)
                .is_some_and(|own| own.is_required && self.root_of(lp, versions).is_none())
            {
                let defect = defect!(
                    UpdateChainBroken,
                    "it is a live heap-only tuple that no chain reaches, so no index finds it"
                );
                inquiry.item(lp, None, defect);
            }
        }
    }

    fn link(&mut self, lp: OffsetNumber, next: OffsetNumber) -> Result<(), Defect> {
        match std::mem::replace(&mut self.predecessors[usize::from(next)], lp) {
            0 => Ok(()),
            other => {
                Err(defect!(UpdateChainBroken, "it leads to lp {next}, and so does lp {other}"))
            }
        }
    }

    /// Where index entries point for a tuple of the page last checked.
    #[inline(always)]
    pub fn root_of(
        &self,
        mut lp: OffsetNumber,
        versions: &[Option<CheckedTuple>],
    ) -> Option<OffsetNumber> {
        // No chain is longer than its page, unless it is a cycle.
        for _ in 0..versions.len() {
            if versions[usize::from(lp)]
                .as_ref()
                .is_none_or(|version| !version.header.is_heap_only())
            {
                return Some(lp).filter(|&root| root != 0);
            }
            lp = self.predecessors[usize::from(lp)];
        }
        None
    }
}

fn check_redirect(
    page: &Page,
    next: OffsetNumber,
    target: Option<&CheckedTuple>,
) -> Result<(), Defect> {
    let problem = match (page.line_pointer(next), target) {
        (_, Some(version)) if version.header.is_heap_only() => return Ok(()),
        (_, Some(_)) => "which is not a heap-only tuple".into(),
        (Some(pointer), None) => format!("which is {}, not a tuple", pointer.state()),
        (None, _) => format!("and the page has lp 1 to {}", page.line_pointer_count()),
    };
    Err(defect!(UpdateChainBroken, "it redirects to lp {next}, {problem}"))
}

fn check_update(old: &CheckedTuple, new: &CheckedTuple, next: OffsetNumber) -> Result<(), Defect> {
    use XidStatus::{Aborted, Committed, Prepared};
    let is_hot = old.header.t_infomask2.contains(Infomask2::HEAP_HOT_UPDATED);
    let (xmin, new_xmin) = (old.header.t_xmin, new.header.t_xmin);
    match (old.inserter, new.inserter) {
        _ if is_hot && !new.header.is_heap_only() => Err(defect!(
            UpdateChainBroken,
            "it is HOT-updated, and its successor at lp {next} is not heap-only"
        )),
        _ if !is_hot && new.header.is_heap_only() => Err(defect!(
            UpdateChainBroken,
            "it is not HOT-updated, and its successor at lp {next} is heap-only"
        )),
        (before @ Aborted, after @ (Committed | Prepared))
        | (before @ Prepared, after @ Committed) => Err(defect!(
            UpdateChainBroken,
            "its t_xmin {xmin} is {before}, and that of its successor at lp {next}, {new_xmin}, is {after}"
        )),
        _ => Ok(()),
    }
}

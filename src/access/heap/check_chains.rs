//! Checks the redirects and update chains that link the versions of a row on one heap page.

use super::checked_tuple::CheckedTuple;
use crate::{
    access::shared::check::CheckReporter,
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

/// The update chains of the page that was checked last. Its memory is reused from page to page.
#[derive(Default)]
pub struct UpdateChains {
    /// For each line pointer, the redirect or the older version that points to it, or 0 if none
    /// does.
    predecessors: Vec<OffsetNumber>,
}

impl UpdateChains {
    /// Checks the chains of the current page, and records them for [`Self::root_of`]. `versions`
    /// has the tuples by line pointer number, and their headers must all be sound.
    pub fn check(
        &mut self,
        page: &Page,
        versions: &[Option<CheckedTuple>],
        statuses: &mut StatusReader,
        reporter: &mut CheckReporter,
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
                        .filter(|_| header.t_ctid.block == reporter.block && next != lp)
                    else {
                        continue;
                    };
                    // If the next version was pruned, another row may have taken its line pointer.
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
            linked.unwrap_or_else(|defect| reporter.add_item_defect(lp, None, defect));
        }
        if is_any_link_unknown || reporter.has_damaged_items() {
            return;
        }
        for (lp, _) in page.line_pointers() {
            if version(lp)
                .is_some_and(|own| own.is_required && self.root_of(lp, versions).is_none())
            {
                let defect = defect!(
                    UpdateChainBroken,
                    "this heap-only tuple is live, but no HOT chain leads to it, so index scans cannot find the row"
                );
                reporter.add_item_defect(lp, None, defect);
            }
        }
    }

    /// Records that `lp` points to `next`. Fails if another line pointer does so too.
    fn link(&mut self, lp: OffsetNumber, next: OffsetNumber) -> Result<(), Defect> {
        match std::mem::replace(&mut self.predecessors[usize::from(next)], lp) {
            0 => Ok(()),
            other => Err(defect!(
                UpdateChainBroken,
                "both this item and lp {other} point to lp {next} as their next version"
            )),
        }
    }

    /// The line pointer that index entries point to for the tuple at `lp`: the root of its HOT
    /// chain. `None` for a heap-only tuple that no chain leads to.
    #[inline]
    pub fn root_of(
        &self,
        mut lp: OffsetNumber,
        versions: &[Option<CheckedTuple>],
    ) -> Option<OffsetNumber> {
        // A chain with more steps than the page has line pointers is a cycle.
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

/// Fails unless a redirect to `next` points to a heap-only tuple.
fn check_redirect(
    page: &Page,
    next: OffsetNumber,
    target: Option<&CheckedTuple>,
) -> Result<(), Defect> {
    let problem = match (page.line_pointer(next), target) {
        (_, Some(version)) if version.header.is_heap_only() => return Ok(()),
        (_, Some(_)) => "which is not a heap-only tuple".into(),
        (Some(pointer), None) => format!("which is {}, not a tuple", pointer.state()),
        (None, _) => format!("but the page has only lp 1 to {}", page.line_pointer_count()),
    };
    Err(defect!(UpdateChainBroken, "the line pointer redirects to lp {next}, {problem}"))
}

/// Fails if `new`, at line pointer `next`, cannot be the version that replaced `old`.
fn check_update(old: &CheckedTuple, new: &CheckedTuple, next: OffsetNumber) -> Result<(), Defect> {
    use XidStatus::{Aborted, Committed, Prepared};
    let is_hot = old.header.t_infomask2.contains(Infomask2::HEAP_HOT_UPDATED);
    let (xmin, new_xmin) = (old.header.t_xmin, new.header.t_xmin);
    match (old.inserter, new.inserter) {
        _ if is_hot && !new.header.is_heap_only() => Err(defect!(
            UpdateChainBroken,
            "the tuple is HOT-updated, but its next version at lp {next} is not heap-only"
        )),
        _ if !is_hot && new.header.is_heap_only() => Err(defect!(
            UpdateChainBroken,
            "the tuple is not HOT-updated, but its next version at lp {next} is heap-only"
        )),
        (before @ Aborted, after @ (Committed | Prepared))
        | (before @ Prepared, after @ Committed) => Err(defect!(
            UpdateChainBroken,
            "the tuple's t_xmin {xmin} is {before}, but its next version at lp {next} has t_xmin {new_xmin}, which is {after}"
        )),
        _ => Ok(()),
    }
}

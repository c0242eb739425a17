//! A shortcut for the commonest btree leaf, whose entries are single integers.
//!
//! It only accepts. A page that it does not is checked in full, which alone reports faults.

use crate::{
    access::shared::check::{Inquiry, Probe, digested},
    base::types::Tid,
    datum::Varlena,
    format::{
        index::btree::{BtreePageFlags, BtreeSpecial, word_entry},
        page::{LpState, Page},
    },
};

/// A leaf whose entries are all sound, and in order among themselves.
pub struct IntegerLeaf<'p> {
    page: &'p Page<'p>,
    special: &'p BtreeSpecial,
    key_len: usize,
}

impl<'p> IntegerLeaf<'p> {
    pub fn of(page: &'p Page, special: &'p BtreeSpecial, key_len: usize) -> Option<Self> {
        if !special.btpo_flags.contains(BtreePageFlags::BTP_LEAF) {
            return None;
        }
        let mut previous = (i64::MIN, Tid { block: 0, lp: 0 });
        for (_, pointer) in special.data_items(page) {
            let (tid, key) = word_entry(page, pointer)?;
            // The shift drops the padding, and keeps the sign and the order.
            let own = (i64::from_le_bytes(*key) << (64 - 8 * key_len), tid);
            if own <= previous || !matches!(pointer.state(), LpState::Normal | LpState::Dead) {
                return None;
            }
            previous = own;
        }
        Some(Self { page, special, key_len })
    }

    pub fn probe<'a>(&self, probe: &mut Probe<'a>, inquiry: &mut Inquiry<'a>) {
        for (lp, pointer) in self.special.data_items(self.page) {
            let Some((tid, key)) = word_entry(self.page, pointer) else { continue };
            let digest = digested(0, Some(Varlena::Plain(&key[..self.key_len])));
            probe.entry(tid, (lp, pointer.state() == LpState::Dead), digest, inquiry);
        }
    }
}

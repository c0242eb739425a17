//! The contents of a free space map page and of a visibility map page.

use serde::Serialize;

use crate::{
    base::types::BlockNumber,
    format::{
        decode::{Recorder, Silent},
        fsm,
        fsm::FsmPage,
        page::Page,
        vm,
        vm::{Visibility, VmPage},
    },
};

/// A page of the free space map.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FsmBody {
    /// 0 for the pages that describe the relation's blocks directly, up to 2 for the root page.
    pub level: u8,
    pub fp_next_slot: i32,
    /// The nodes that are not zero, as `fsm_page_contents()` lists them.
    pub items: Vec<FsmNode>,
}

/// One node of the binary tree on a free space map page.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FsmNode {
    pub node: usize,
    pub category: u8,
    /// The minimum number of free bytes that the category stands for.
    pub avail: u16,
    /// For a leaf node, the block of the relation that it describes. Above level 0, a leaf node
    /// describes many blocks, and this is the first.
    pub block: Option<u64>,
}

impl FsmBody {
    /// Decodes block `block` of a free space map.
    pub fn read(block: BlockNumber, page: &Page, recorder: Option<&Recorder>) -> Self {
        recorder.map(|recorder| FsmPage::read(page.bytes, recorder.group("fsm")));
        let FsmPage { fp_next_slot, inner_nodes, leaves } = FsmPage::read(page.bytes, Silent);
        let (level, first_block) = fsm::position(block);
        let blocks_per_leaf = u64::from(fsm::SLOTS).pow(level.into());
        let describe = |(node, &category): (usize, &u8)| FsmNode {
            node,
            category,
            avail: fsm::bytes_of(category),
            block: node
                .checked_sub(inner_nodes.len())
                .map(|leaf| first_block + leaf as u64 * blocks_per_leaf),
        };
        let nodes = inner_nodes.iter().chain(leaves).enumerate();
        Self {
            level,
            fp_next_slot,
            items: nodes.filter(|(_, category)| **category != 0).map(describe).collect(),
        }
    }
}

/// A page of the visibility map.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct VmBody {
    /// The runs of table blocks that have the same bits. Runs with no bit set are left out.
    pub items: Vec<VmRun>,
}

/// Consecutive table blocks that have the same visibility map bits.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct VmRun {
    pub first_block: u64,
    pub last_block: u64,
    pub all_visible: bool,
    pub all_frozen: bool,
}

impl VmBody {
    /// Decodes block `block` of a visibility map.
    pub fn read(block: BlockNumber, page: &Page, recorder: Option<&Recorder>) -> Self {
        recorder.map(|recorder| VmPage::read(page.bytes, recorder.group("vm")));
        let map = VmPage::read(page.bytes, Silent);
        let slots: Vec<_> = (0..vm::SLOTS as usize).map(|slot| map.get(slot)).collect();
        let mut first_block = u64::from(block) * u64::from(vm::SLOTS);
        let mut items = Vec::new();
        for run in slots.chunk_by(PartialEq::eq) {
            let Visibility { all_visible, all_frozen } = run[0];
            if all_visible || all_frozen {
                items.push(VmRun {
                    first_block,
                    last_block: first_block + run.len() as u64 - 1,
                    all_visible,
                    all_frozen,
                });
            }
            first_block += run.len() as u64;
        }
        Self { items }
    }
}

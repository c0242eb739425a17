//! Following the links between an index's pages: btree's levels, and hash's buckets.

use super::index_pages::{MeasuredIndex, PageSpace};
use crate::{
    base::{
        finding::{Defect, defect},
        types::BlockNumber,
    },
    cluster::{Block, Faults, ForkFiles, PageReader},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChainPlace {
    /// Damaged or unreadable, and reported already.
    #[default]
    Unknown,
    /// A page that no link may lead to.
    Outside,
    Head,
    Follower,
    Visited,
}

/// What the first pass keeps of each page.
#[derive(Clone, Copy, Debug, Default)]
pub struct PageLink {
    /// 0 is none, since block 0 is the metapage.
    pub next: BlockNumber,
    pub items: u16,
    /// The same along a chain: a btree's level, or the low bits of a bucket.
    pub group: u8,
    pub place: ChainPlace,
}

impl PageLink {
    pub const OUTSIDE: Self = Self { next: 0, items: 0, group: 0, place: ChainPlace::Outside };

    /// With its place in the order of the leaves.
    pub const MEMORY: u64 = (size_of::<Self>() + size_of::<BlockNumber>()) as u64;
}

/// Visits every page that belongs in a chain once, saying whether it starts one. After a broken
/// link, the pages beyond it come as chains of their own. Says whether every chain was whole.
pub fn walk(
    fork: &ForkFiles,
    mut links: Vec<PageLink>,
    faults: &mut Faults,
    mut visit: impl FnMut(BlockNumber, PageLink, bool),
) -> bool {
    let mut is_whole = links.iter().all(|link| link.place != ChainPlace::Unknown);
    for starts in [ChainPlace::Head, ChainPlace::Follower] {
        for start in 0..links.len() as BlockNumber {
            if links[start as usize].place != starts {
                continue;
            }
            // One fault is one finding: a break elsewhere explains this one.
            if starts == ChainPlace::Follower && std::mem::replace(&mut is_whole, false) {
                report(
                    fork,
                    start,
                    defect!(IndexLinkInvalid, "no link leads to this page"),
                    faults,
                );
            }
            let mut block = start;
            loop {
                let link = links[block as usize];
                visit(block, link, block == start);
                links[block as usize].place = ChainPlace::Visited;
                match fault_in(link, &links) {
                    None if link.next != 0
                        && links[link.next as usize].place == ChainPlace::Follower =>
                    {
                        block = link.next
                    }
                    Some(defect) if starts == ChainPlace::Head => {
                        is_whole = false;
                        break report(fork, block, defect, faults);
                    }
                    _ => break,
                }
            }
        }
    }
    is_whole
}

fn fault_in(link: PageLink, links: &[PageLink]) -> Option<Defect> {
    let next = Some(link.next).filter(|&next| next != 0)?;
    let problem = match links.get(next as usize) {
        None => format!("beyond the last block, {}", links.len() - 1),
        Some(target) => match target.place {
            ChainPlace::Unknown => return None,
            ChainPlace::Follower if target.group == link.group => return None,
            ChainPlace::Visited => {
                "which was already passed: there is a cycle, or two pages lead there".into()
            }
            ChainPlace::Outside => "which is not in use".into(),
            ChainPlace::Head | ChainPlace::Follower => {
                "which belongs to another level or bucket".into()
            }
        },
    };
    Some(defect!(IndexLinkInvalid, "its link to the next page leads to block {next}, {problem}"))
}

/// A build writes the metapage last, and a concurrent one that fails leaves its index behind.
pub fn is_half_built(fork: &ForkFiles) -> bool {
    let mut pages = PageReader::random(fork);
    fork.relation.index.as_ref().is_some_and(|facts| !facts.indisvalid)
        && (fork.len == 0 || matches!(pages.read(0, &mut Faults::new(fork)), Block::New(_)))
}

/// Reports a bad link on a page, unless that page may be ahead of the others on disk.
pub fn report(fork: &ForkFiles, block: BlockNumber, defect: Defect, faults: &mut Faults) {
    let (relation, mut pages) = (fork.relation, PageReader::random(fork));
    let page = pages.read(block, &mut faults.fresh()).page();
    if relation.staleness().is_some()
        || page.is_some_and(|page| relation.trust().is_ahead_of_checkpoint(&page))
    {
        let label = relation.label();
        relation.journal().note(format!("{label} was being changed, so some of its links lead to pages that are not on disk yet."));
    } else if !is_half_built(fork) {
        faults.report(block, None, defect);
    }
}

/// A damaged page, or one with a wrong magic number, has been reported as that already.
pub fn report_lost_metapage(index: &MeasuredIndex, frames: &PageSpace, faults: &mut Faults) {
    let starts_later = index.fork.segments.first().is_some_and(|first| first.blocks.start > 0);
    // A REINDEX since the checkpoint leaves the old file empty.
    let was_replaced = index.fork.len == 0 && index.fork.relation.trust().may_yet_change();
    if frames.space.metapage == 0 && frames.skipped_pages == 0 && !starts_later && !was_replaced {
        report(index.fork, 0, defect!(MetapageInvalid, "block 0 is not a metapage"), faults);
    }
}

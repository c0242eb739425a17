//! The space of some tables, judged by a few of their pages.

use std::{collections::BTreeMap, io};

use crate::{
    access::{
        AccessMethod,
        shared::space::{PageUsage, Space},
    },
    base::types::{BlockNumber, Fork},
    cluster::{Faults, ForkFiles, Relation},
    format::page::{BLOCK_SIZE, Page},
};

/// Multiples of it spread evenly between 0 and 1, and fall into step with no pattern in a table.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// The space of one page from each of `most_pages` equal parts, so the same ones while the tables keep their size.
/// Those that cannot be read are left out.
pub fn of(tables: &[Relation], most_pages: u64) -> io::Result<Space> {
    let forks: Vec<_> =
        tables.iter().filter_map(|table| ForkFiles::open(table, Fork::Main)).collect();
    let total: u64 = forks.iter().map(ForkFiles::readable_blocks).sum();
    let count = most_pages.min(total);
    let place = |nth: u64| {
        let (start, end) = (nth * total / count, (nth + 1) * total / count);
        start + ((nth as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as u64
    };
    let (mut places, mut passed) = ((0..count).map(place).peekable(), 0);
    let mut space = Space::default();
    for fork in &forks {
        let mut pages = BTreeMap::new();
        for segment in &fork.segments {
            let end = passed + segment.blocks.len() as u64;
            let within = std::iter::from_fn(|| places.next_if(|&place| place < end));
            let numbers: Vec<_> = within.map(|place| (place - passed) as u32).collect();
            passed = end;
            if !numbers.is_empty() {
                let read =
                    fork.relation.storage.source.open(&segment.path)?.read_pages(&numbers)?;
                pages.extend(numbers.iter().map(|number| segment.blocks.start + number).zip(read));
            }
        }
        space += fork.relation.logs.transactions.with_few_queries(|| account(fork, &pages));
    }
    Ok(space)
}

fn account(fork: &ForkFiles, pages: &BTreeMap<BlockNumber, Vec<u8>>) -> Space {
    let mut table = fork
        .relation
        .engine
        .and_then(|engine| Some(AccessMethod::of(engine).table()?.space_reader(fork)));
    let mut usage = |block, bytes: &[u8]| {
        let page = Page::new(bytes.try_into().ok()?);
        if page.is_new() {
            return Some(PageUsage::new_page());
        }
        page.header.verify(BLOCK_SIZE).ok()?;
        table.as_mut()?.account(block, &page, &mut Faults::new(fork))
    };
    let usages = pages.iter().filter_map(|(&block, bytes)| usage(block, bytes));
    usages.fold(Space::default(), |sum, page| sum + page.usage.space)
}

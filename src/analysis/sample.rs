//! Estimating how the space of some tables is used, from a sample of their pages.

use std::io;

use crate::{
    access::{
        AccessMethod,
        shared::space::{PageUsage, Space},
    },
    base::types::{BlockNumber, Fork},
    cluster::{Faults, ForkFiles, Relation},
    format::page::{BLOCK_SIZE, Page},
};

/// The fractional parts of its multiples are spread evenly between 0 and 1. They never repeat, so
/// the sample does not follow a regular pattern in a table.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// The total space of up to `max_pages` sampled pages. The tables are divided into that many equal
/// parts, and one page is read from each part. The same pages are chosen for as long as the tables
/// keep their size. Pages that are damaged are left out.
pub fn space_of(tables: &[Relation], max_pages: u64) -> io::Result<Space> {
    let forks: Vec<_> =
        tables.iter().filter_map(|table| ForkFiles::open(table, Fork::Main)).collect();
    let total: u64 = forks.iter().map(ForkFiles::readable_blocks).sum();
    let count = max_pages.min(total);
    let position = |nth: u64| {
        let (start, end) = (nth * total / count, (nth + 1) * total / count);
        start + ((nth as f64 * GOLDEN_RATIO).fract() * (end - start) as f64) as u64
    };
    let (mut positions, mut passed) = ((0..count).map(position).peekable(), 0);
    let mut space = Space::default();
    for fork in &forks {
        let mut pages = Vec::new();
        for segment in &fork.segments {
            let end = passed + segment.blocks.len() as u64;
            let within = std::iter::from_fn(|| positions.next_if(|&position| position < end));
            let numbers: Vec<_> = within.map(|position| (position - passed) as u32).collect();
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

fn account(fork: &ForkFiles, pages: &[(BlockNumber, Vec<u8>)]) -> Space {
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
    let usages = pages.iter().filter_map(|(block, bytes)| usage(*block, bytes));
    usages.fold(Space::default(), |sum, page| sum + page.usage.space)
}

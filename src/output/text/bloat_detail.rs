//! `bloat`: every byte of one table, and how its free space is broken up.

use std::io::{self};

use super::{TextOutput, about, fact, or_blank, or_unknown, share, size};
use crate::{
    access::{shared::space::ChainLengths, zheap::figures::SlotUse},
    analysis::bloat::{Fragmentation, Remedies, TableRecord, ZheapRecord},
    base::types::{Count, Size},
    format::page::BLOCK_SIZE,
};

pub fn write(out: &mut dyn TextOutput, record: &TableRecord) -> io::Result<()> {
    let (Some(space), Some(pages), Some(fragments)) =
        (record.space, record.pages, &record.fragmentation)
    else {
        return Ok(());
    };
    let mut part = |label, bytes, rest: String| {
        fact(out, label, &format!("{:>7} {:>4}  {rest}", Size(bytes), share(bytes, space.total())))
    };
    let rows = |count: Option<u64>| Count(count.unwrap_or(0), "row");
    let headers = Size(record.tuple_header_len.unwrap_or(0));
    part(
        "Live",
        space.live,
        format!("{}, of which tuple headers take {headers}", rows(record.tuple_count)),
    )?;
    part("Dead", space.dead, rows(record.dead_tuple_count).to_string())?;
    if space.unknown > 0 {
        part(
            "Unknown",
            space.unknown,
            format!(
                "{}, {}",
                rows(record.unknown_tuple_count),
                Count(pages.skipped, "skipped page")
            ),
        )?;
    }
    let [contiguous, holes, empty] =
        [fragments.free_contiguous, fragments.free_in_holes, fragments.free_in_empty_pages]
            .map(Size);
    part(
        "Free",
        space.free,
        format!("{contiguous} contiguous, {holes} in holes, {empty} in empty pages"),
    )?;
    let overheads = [
        ("page headers", space.page_headers),
        ("line pointers", space.line_pointers),
        ("padding", space.padding),
        ("slots", space.slots),
        ("metapage", space.metapage),
        ("TPD pages", space.tpd_pages),
    ];
    let overheads = overheads
        .into_iter()
        .filter(|(_, bytes)| *bytes > 0)
        .map(|(name, bytes)| format!("{name} {}", Size(bytes)));
    part("Overhead", space.overhead(), overheads.collect::<Vec<_>>().join(", "))?;

    if let Some(fillfactor) = record.fillfactor.filter(|&fillfactor| fillfactor < 100) {
        fact(
            out,
            "Fillfactor",
            &format!(
                "{fillfactor}, which keeps {} of that free",
                Size(fragments.reserved_by_fillfactor)
            ),
        )?;
    }
    fact(out, "Pages", &format!("{}; by fullness {}", Count(pages.read, ""), fullness(fragments)))?;
    let tail = u64::from(fragments.empty_tail_pages);
    let tail = format!("{} at the tail ({})", Count(tail, ""), Size(tail * BLOCK_SIZE as u64));
    fact(
        out,
        "Empty pages",
        &format!(
            "{}, of which {tail} and {} all zeros",
            Count(pages.empty, ""),
            Count(pages.new, "")
        ),
    )?;
    let [dead, unused, redirect] = [
        fragments.dead_line_pointers,
        fragments.unused_line_pointers,
        fragments.redirect_line_pointers,
    ]
    .map(|count| Count(count, ""));
    match &record.zheap {
        Some(zheap) => {
            let [deleted, pending] =
                [zheap.figures.deleted_line_pointers, zheap.figures.pending_line_pointers]
                    .map(|count| Count(count, ""));
            fact(
                out,
                "Line pointers",
                &format!("{dead} dead, {unused} unused, {deleted} deleted, {pending} pending"),
            )?;
            zheap_facts(out, zheap)?;
        }
        None => {
            fact(
                out,
                "Line pointers",
                &format!("{dead} dead, {unused} unused, {redirect} redirected"),
            )?;
            fact(out, "HOT chains", &chains(&fragments.hot_chains))?;
        }
    }
    maps(out, record, pages.read + pages.skipped)?;
    remedies(record).iter().try_for_each(|(label, text)| fact(out, label, text))
}

/// Each with its label. There are none in a quick report.
pub fn remedies(record: &TableRecord) -> Vec<(&'static str, String)> {
    let prediction = &record.prediction;
    let Some(now) = prediction.now else { return Vec::new() };
    let in_turn =
        |words: &dyn Fn(Remedies) -> String| match [now.remedies, prediction.released].map(words) {
            [now, released] if now == released => now,
            [now, released] => format!("{now} now; {released} once the horizon is released"),
        };
    let is_estimate = prediction.rebuild_is_estimate == Some(true);
    let vacuum = in_turn(&|after| {
        format!("frees {} and leaves {}", size(after.vacuum_freed_len), size(after.vacuum_len))
    });
    let rebuild =
        in_turn(&|after| format!("leaves {}", about(after.rebuild_len.unwrap_or(0), is_estimate)));
    let spare =
        or_blank(prediction.rebuild_spare_len.map(|len| format!("; needs {} spare", Size(len))));
    let as_zheap = prediction.as_zheap_len.map(|len| ("As zheap", about(len, is_estimate)));
    [("VACUUM", vacuum), ("VACUUM FULL", rebuild + &spare)].into_iter().chain(as_zheap).collect()
}

fn zheap_facts(out: &mut dyn TextOutput, zheap: &ZheapRecord) -> io::Result<()> {
    let figures = &zheap.figures;
    let (gain, with_holes) =
        (Size(figures.compaction_gain), Count(figures.pages_with_holes, "page"));
    fact(
        out,
        "Compaction",
        &format!("would join {gain} of holes and dead rows; holes are in {with_holes}"),
    )?;
    let crowded = Count(figures.pages_out_of_slots, "page");
    fact(
        out,
        "Slots",
        &format!(
            "{} a page: {}; none to spare in {crowded}",
            or_unknown(zheap.slots_per_page),
            slot_use(&figures.page_slots)
        ),
    )?;
    if figures.tpd_pages + figures.stale_tpd_pointers > 0 {
        let (entries, pages) =
            (Count(figures.tpd_entries, "entry"), Count(figures.tpd_pages, "page"));
        let stale = match figures.stale_tpd_pointers {
            0 => String::new(),
            count => format!("; {}, which is normal", Count(count, "stale pointer")),
        };
        fact(
            out,
            "TPD",
            &format!("{entries} in {pages}, with slots {}{stale}", slot_use(&figures.tpd_slots)),
        )?;
    }
    let (in_undo, uncommitted) =
        (Count(figures.rows_in_undo, "row"), Count(figures.uncommitted_tuple_count, "row"));
    fact(
        out,
        "Undo",
        &format!(
            "{} kept; {in_undo} visible only through it; {uncommitted} not yet committed",
            size(zheap.undo_len)
        ),
    )
}

fn slot_use(slots: &SlotUse) -> String {
    let uses = [
        (slots.free, "free"),
        (slots.committed, "committed"),
        (slots.open, "open"),
        (slots.aborted, "aborted"),
        (slots.unknown, "unknown"),
    ];
    let uses: Vec<_> = uses
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{} {state}", Count(count, "")))
        .collect();
    if uses.is_empty() { "none".into() } else { uses.join(", ") }
}

fn fullness(fragments: &Fragmentation) -> String {
    let steps = fragments.pages_by_fullness.iter().enumerate().filter(|(_, count)| **count > 0);
    let steps: Vec<_> = steps
        .map(|(step, &count)| format!("{}-{}%: {}", step * 10, step * 10 + 10, Count(count, "")))
        .collect();
    steps.join(", ")
}

pub fn chains(lengths: &ChainLengths) -> String {
    let Some((longest, _)) = lengths.iter().next_back() else {
        return "none".into();
    };
    let buckets = [(0, 0), (1, 1), (2, 2), (3, 4), (5, 8), (9, 16), (17, longest)]
        .into_iter()
        .filter_map(|(least, most)| {
            let count: u64 = lengths
                .iter()
                .filter(|(length, _)| (least..=most).contains(length))
                .map(|(_, count)| count)
                .sum();
            let range = if least == most { least.to_string() } else { format!("{least}-{most}") };
            (count > 0).then(|| format!("{range}: {}", Count(count, "")))
        });
    let total: u64 = lengths.iter().map(|(_, count)| count).sum();
    format!(
        "{}, the longest of {longest}; by length {}",
        Count(total, ""),
        buckets.collect::<Vec<_>>().join(", ")
    )
}

fn maps(out: &mut dyn TextOutput, record: &TableRecord, pages: u64) -> io::Result<()> {
    let fsm = match record.free_space_map {
        None => "no file".into(),
        Some(fsm) if fsm.wrong_pages == 0 => {
            format!("records {}, and is right on every page", Size(fsm.recorded))
        }
        Some(fsm) => format!(
            "records {}; wrong on {}: misses {}, overstates {}",
            Size(fsm.recorded),
            Count(fsm.wrong_pages, "page"),
            Size(fsm.understated),
            Size(fsm.overstated)
        ),
    };
    fact(out, "Free space map", &fsm)?;
    let visible = record.visibility_map.map_or_else(
        || "no file".into(),
        |vm| {
            format!(
                "{} of the pages are all-visible, {} all-frozen",
                share(vm.all_visible, pages),
                share(vm.all_frozen, pages)
            )
        },
    );
    fact(out, "Visibility map", &visible)
}

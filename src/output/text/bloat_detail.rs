//! `bloat --detail` for a table: where its bytes are, and how its free space is spread.

use std::io;

use super::{TextOutput, about, fact, or_blank, or_unknown, share, size};
use crate::{
    access::{
        shared::space::{ChainLengths, Space},
        zheap::figures::SlotUse,
    },
    analysis::bloat::{Fragmentation, Remedies, TableRecord, ZheapRecord, rewrite_command},
    base::types::{Count, Size},
    format::page::BLOCK_SIZE,
};

/// Writes a line for each fact about the table. Writes nothing if its pages were not read.
pub fn write(out: &mut dyn TextOutput, record: &TableRecord) -> io::Result<()> {
    let (Some(space), Some(pages), Some(fragmentation)) =
        (record.space, record.pages, &record.fragmentation)
    else {
        return Ok(());
    };
    bytes_by_use(out, record, &space, fragmentation, pages.skipped)?;
    if let Some(fillfactor) = record.fillfactor.filter(|&fillfactor| fillfactor < 100) {
        let reserved = Size(fragmentation.reserved_by_fillfactor);
        let reserved =
            unless_zero(reserved.0, format!("which reserves {reserved} of the free space"));
        fact(out, "Fillfactor", &join(&[Some(fillfactor.to_string()), reserved], ", "))?;
    }
    fact(out, "Pages", &total_and_parts(pages.read, fullness(fragmentation)))?;
    let tail = u64::from(fragmentation.empty_tail_pages);
    let tail_len = Size(tail * BLOCK_SIZE as u64);
    // In a file that may be out of date, an all-zero page counts as unknown and not as empty.
    let (empty_zeros, other_zeros) =
        if space.unknown == 0 { (pages.new, 0) } else { (0, pages.new) };
    let kinds = [
        counted(tail, &format!("{} at the end of the table ({tail_len})", is_or_are(tail))),
        counted(empty_zeros, &format!("{} all zeros", is_or_are(empty_zeros))),
    ];
    let empty = match join(&kinds, ", and ") {
        kinds if kinds.is_empty() => number_or_none(pages.empty),
        kinds => format!("{}, of which {kinds}", number_or_none(pages.empty)),
    };
    fact(out, "Empty pages", &empty)?;
    if other_zeros > 0 {
        fact(out, "All-zero pages", &number_or_none(other_zeros))?;
    }

    let zheap = record.zheap.as_ref().map(|zheap| zheap.figures).unwrap_or_default();
    let pointers = [
        counted(fragmentation.dead_line_pointers, "dead"),
        counted(fragmentation.unused_line_pointers, "unused"),
        counted(fragmentation.redirect_line_pointers, "redirected"),
        counted(zheap.deleted_line_pointers, "deleted"),
        counted(zheap.pending_line_pointers, "pending"),
    ];
    fact(out, "Line pointers", &list_or(&pointers, "all normal"))?;
    match &record.zheap {
        Some(zheap) => zheap_facts(out, zheap)?,
        None => fact(out, "HOT chains", &chains(&fragmentation.hot_chains, "tuple"))?,
    }
    maps(out, record, pages.read + pages.skipped)?;
    remedies(record).iter().try_for_each(|(label, text)| fact(out, label, text))
}

/// The lines that add up to the size of the table.
fn bytes_by_use(
    out: &mut dyn TextOutput,
    record: &TableRecord,
    space: &Space,
    fragmentation: &Fragmentation,
    skipped_pages: u64,
) -> io::Result<()> {
    let mut line = |label, bytes, parts: &[Option<String>]| {
        let (share, parts) = (share(bytes, space.total()), join(parts, ", "));
        fact(out, label, format!("{:>7} {share:>4}  {parts}", Size(bytes)).trim_end())
    };
    let count = |count: Option<u64>, noun| {
        count.filter(|&count| count > 0).map(|count| Count(count, noun).to_string())
    };
    let sized = |len: u64, words: &str| unless_zero(len, format!("{} {words}", Size(len)));

    let headers = sized(record.tuple_header_len.unwrap_or(0), "of tuple headers");
    line(
        "Live",
        space.live,
        &[count(record.tuple_count, "row"), headers.map(|headers| format!("with {headers}"))],
    )?;
    line("Dead", space.dead, &[count(record.dead_tuple_count, "row")])?;
    if space.unknown > 0 {
        let parts = [
            count(record.unknown_tuple_count, "row"),
            count(Some(skipped_pages), "damaged or unreadable page"),
        ];
        line("Unknown", space.unknown, &parts)?;
    }
    let free = [
        sized(fragmentation.free_contiguous, "contiguous"),
        sized(fragmentation.free_in_holes, "in holes between tuples"),
        sized(fragmentation.free_in_empty_pages, "in empty pages"),
    ];
    line("Free", space.free, &free)?;
    let overhead = [
        ("page headers", space.page_headers),
        ("line pointers", space.line_pointers),
        ("padding", space.padding),
        ("transaction slots", space.slots),
        ("metapage", space.metapage),
        ("TPD pages", space.tpd_pages),
    ];
    line(
        "Overhead",
        space.overhead(),
        &overhead.map(|(name, len)| unless_zero(len, format!("{name} {}", Size(len)))),
    )
}

/// What VACUUM and VACUUM FULL would do, as pairs of a label and a text. Empty for a quick report.
pub fn remedies(record: &TableRecord) -> Vec<(&'static str, String)> {
    let prediction = &record.prediction;
    let Some(now) = prediction.now else { return Vec::new() };
    let now_and_later =
        |words: &dyn Fn(Remedies) -> String| match [now.remedies, prediction.released].map(words) {
            [now, released] if now == released => format!("would {now}"),
            [now, released] => format!(
                "would {now} now. Once nothing holds back the xmin horizon, it would {released}"
            ),
        };
    let is_estimate = prediction.rebuild_is_estimate == Some(true);
    let vacuum = now_and_later(&|after| {
        let truncated = after.vacuum_len.filter(|&len| Some(len) != record.table_len);
        match (after.vacuum_freed_len, truncated.map(Size)) {
            (Some(0), None) => "free nothing".into(),
            (Some(0), Some(len)) => format!("truncate the table to {len}"),
            (freed, None) => format!("free {} for reuse", size(freed)),
            (freed, Some(len)) => format!("free {} and truncate the table to {len}", size(freed)),
        }
    });
    let rebuild = now_and_later(&|after| {
        format!("rewrite the table to {}", about(after.rebuild_len.unwrap_or(0), is_estimate))
    });
    let spare = prediction.rebuild_spare_len.filter(|&len| len > 0);
    let spare = or_blank(spare.map(|len| format!(", and need {} of free disk space", Size(len))));
    let as_zheap = prediction.as_zheap_len.map(|len| {
        (
            "As zheap",
            format!(
                "the table would take {} in zheap, an experimental fork of PostgreSQL",
                about(len, is_estimate)
            ),
        )
    });
    let concurrent = prediction.rebuild_concurrently_len.map(|len| {
        let len = about(len, is_estimate);
        format!(". {} would rewrite it to {len}", rewrite_command::CONCURRENT)
    });
    let rebuild = (prediction.rebuild_command, rebuild + &spare + &or_blank(concurrent));
    [("VACUUM", vacuum), rebuild].into_iter().chain(as_zheap).collect()
}

fn zheap_facts(out: &mut dyn TextOutput, zheap: &ZheapRecord) -> io::Result<()> {
    let figures = &zheap.figures;
    let compaction = [
        Some(match figures.compaction_gain {
            0 => "would free nothing".into(),
            gain => format!("would free {} of holes and dead rows", Size(gain)),
        }),
        unless_zero(
            figures.pages_with_holes,
            format!("there are holes in {}", Count(figures.pages_with_holes, "page")),
        ),
    ];
    fact(out, "Compaction", &join(&compaction, "; "))?;
    let slots = [
        Some(format!("{} on each page", or_unknown(zheap.slots_per_page))),
        slot_use(&figures.page_slots).map(|slots| format!("in all, {slots}")),
        unless_zero(
            figures.pages_out_of_slots,
            format!(
                "open transactions hold every slot of {}",
                Count(figures.pages_out_of_slots, "page")
            ),
        ),
    ];
    fact(out, "Slots", &join(&slots, "; "))?;
    if figures.tpd_pages + figures.stale_tpd_pointers > 0 {
        let (entries, pages) =
            (Count(figures.tpd_entries, "entry"), Count(figures.tpd_pages, "page"));
        let stale = Count(figures.stale_tpd_pointers, "stale pointer");
        let tpd = [
            unless_zero(figures.tpd_pages, format!("{entries} in {pages}")),
            slot_use(&figures.tpd_slots).map(|slots| format!("slots: {slots}")),
            unless_zero(stale.0, format!("{stale}, which is normal")),
        ];
        fact(out, "TPD", &join(&tpd, "; "))?;
    }
    let (in_undo, uncommitted) =
        (Count(figures.rows_in_undo, "row"), Count(figures.uncommitted_tuple_count, "row"));
    let undo = match zheap.undo_len {
        None => "size unknown".into(),
        Some(0) => "none is kept".into(),
        Some(len) => format!("{} is kept", Size(len)),
    };
    let facts = [
        ("Undo", Some(undo)),
        (
            "Rows in undo",
            unless_zero(in_undo.0, format!("the visible version of {in_undo} is only in undo")),
        ),
        (
            "Uncommitted",
            unless_zero(uncommitted.0, format!("open transactions have inserted {uncommitted}")),
        ),
    ];
    facts
        .into_iter()
        .try_for_each(|(label, text)| text.map_or(Ok(()), |text| fact(out, label, &text)))
}

/// The transaction slots by status, as in "3 free, 1 open". `None` if there are no slots.
fn slot_use(slots: &SlotUse) -> Option<String> {
    let by_status = [
        counted(slots.free, "free"),
        counted(slots.committed, "committed"),
        counted(slots.open, "open"),
        counted(slots.aborted, "aborted"),
        counted(slots.unknown, "unknown"),
    ];
    Some(join(&by_status, ", ")).filter(|text| !text.is_empty())
}

fn fullness(fragmentation: &Fragmentation) -> String {
    let steps =
        fragmentation.pages_by_fullness.iter().zip((0..).step_by(10)).map(|(&count, from)| {
            let verb = is_or_are(count);
            counted(count, &format!("{verb} {from}-{}% full", from + 10))
        });
    join(&steps.collect::<Vec<_>>(), ", ")
}

/// The number of chains, and how many have each length. `link` is what a chain consists of.
pub fn chains(lengths: &ChainLengths, link: &'static str) -> String {
    let longest = lengths.iter().next_back().map_or(0, |(length, _)| length);
    let ranges =
        [(0, 0), (1, 1), (2, 2), (3, 4), (5, 8), (9, 16), (17, longest)].map(|(min, max)| {
            let within = lengths.iter().filter(|(length, _)| (min..=max).contains(length));
            let length = match Count(max.min(longest), link) {
                Count(0, _) => format!("no {link}"),
                max if max.0 == min => max.to_string(),
                max => format!("{min}-{max}"),
            };
            counted(within.map(|(_, count)| count).sum(), &format!("with {length}"))
        });
    let total = lengths.iter().map(|(_, count)| count).sum();
    if total > 0 && longest == 0 {
        return format!("{}, with no {link}s", Count(total, ""));
    }
    total_and_parts(total, join(&ranges, ", "))
}

fn maps(out: &mut dyn TextOutput, record: &TableRecord, pages: u64) -> io::Result<()> {
    let fsm = match record.free_space_map {
        None => "no file".into(),
        Some(fsm) if fsm.wrong_pages == 0 => {
            format!("records {} as free, and is correct for every page", Size(fsm.recorded))
        }
        Some(fsm) => {
            let errors = [
                unless_zero(
                    fsm.understated,
                    format!("misses {} that is free", Size(fsm.understated)),
                ),
                unless_zero(
                    fsm.overstated,
                    format!("includes {} that is not free", Size(fsm.overstated)),
                ),
            ];
            format!(
                "records {} as free, but is wrong for {}: it {}",
                Size(fsm.recorded),
                Count(fsm.wrong_pages, "page"),
                join(&errors, ", and ")
            )
        }
    };
    fact(out, "Free space map", &fsm)?;
    let visible = match record.visibility_map {
        None => "no file".into(),
        Some(vm) => {
            let bits = [
                (vm.all_visible, "of the pages are all-visible"),
                (vm.all_frozen, "are all-frozen"),
            ];
            let bits = bits.map(|(count, words)| {
                unless_zero(count, format!("{} {words}", share(count, pages)))
            });
            list_or(&bits, "no page is all-visible")
        }
    };
    fact(out, "Visibility map", &visible)
}

/// `clause`, unless the `count` that it reports is zero.
pub(super) fn unless_zero(count: u64, clause: String) -> Option<String> {
    (count > 0).then_some(clause)
}

/// `count` followed by `words`, as in "3 dead". `None` if the count is zero.
pub(super) fn counted(count: u64, words: &str) -> Option<String> {
    unless_zero(count, format!("{} {words}", Count(count, "")))
}

/// Joins the clauses that are present.
pub(super) fn join(clauses: &[Option<String>], separator: &str) -> String {
    clauses.iter().filter_map(Option::as_deref).collect::<Vec<_>>().join(separator)
}

/// The clauses that are present, with commas between them, or `otherwise` if there are none.
pub(super) fn list_or(clauses: &[Option<String>], otherwise: &str) -> String {
    if clauses.iter().any(Option::is_some) { join(clauses, ", ") } else { otherwise.into() }
}

fn is_or_are(count: u64) -> &'static str {
    if count == 1 { "is" } else { "are" }
}

fn number_or_none(count: u64) -> String {
    if count == 0 { "none".into() } else { Count(count, "").to_string() }
}

/// A total followed by its `parts`, as in "12 in all: 3 with 1 tuple, 9 with 2 tuples".
fn total_and_parts(total: u64, parts: String) -> String {
    counted(total, &format!("in all: {parts}")).unwrap_or_else(|| "none".into())
}

use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Position, Rect,
    },
    style::Modifier,
};

use super::canvas::{Canvas, take_top};
use crate::access::shared::page_kind::PageKind;
use crate::analysis::survey::Patch;
use crate::base::types::Count;
use crate::base::types::Fork;
use crate::base::types::Lsn;
use crate::base::types::LsnRange;
use crate::format::index::btree;
use crate::format::index::hash;
use crate::output::text;
use crate::output::text::heat_map;
use crate::output::text::style;
use crate::output::text::style::Ink;
use crate::tui::app::Spot;
use crate::tui::screen::Lens;
use crate::tui::screen::Map;
use crate::tui::screen::Pane;
use crate::tui::screen::Prose;

/// With the block numbers before its rows.
const MAP_WIDTH: u16 = 78;
const LEAST_REPORT_WIDTH: u16 = 56;
const LABEL_WIDTH: u16 = 11;

pub fn draw(canvas: &mut Canvas, area: Rect, map: &mut Map, lens: Lens, diagnosis: Option<&Prose>) {
    let (mut own, beside) = match area.width >= MAP_WIDTH + LEAST_REPORT_WIDTH {
        true => {
            let [own, beside] =
                Layout::horizontal([Length(MAP_WIDTH), Fill(1)]).spacing(2).areas(area);
            (own, Some(beside))
        }
        false => (area, None),
    };
    cells(canvas, &mut own, map, lens);
    let mut report = beside.unwrap_or(own);
    canvas.spots.push((report, Spot::Within(Pane::Report, 0)));
    let lines = match diagnosis {
        _ if map.fork != Fork::Main => return,
        Some(diagnosis) => diagnosis.lines(report.width),
        None => vec!["Reading it all, for the diagnosis…".into()],
    };
    let rule = take_top(&mut report, 1);
    map.report_overflow = lines.len().saturating_sub(report.height.into());
    map.report.at = map.report.at.min(map.report_overflow);
    map.report.set_height(report.height.into());
    let title =
        if map.report.at < map.report_overflow { "diagnosis: PgDn for more" } else { "diagnosis" };
    canvas.rule(rule, title, map.focus == Pane::Report);
    canvas.lines(report, &lines[map.report.at..]);
}

fn cells(canvas: &mut Canvas, area: &mut Rect, map: &Map, lens: Lens) {
    let Some(selected) = map.cells.get(map.at) else {
        return canvas.line(take_top(area, 1), "It has no pages.");
    };
    let lsns = || map.cells.iter().map(|cell| cell.newest).filter(|&lsn| lsn != Lsn(0));
    let ages = LsnRange {
        start_lsn: lsns().min().unwrap_or_default(),
        end_lsn: lsns().max().unwrap_or_default(),
    };
    let sampled = if map.cells.iter().any(|cell| cell.is_sample) { ", sampled so far" } else { "" };
    let (cell, pages) = (Count(map.blocks_per_cell, "page"), Count(map.extent.len(), ""));
    canvas.rule(
        take_top(area, 1),
        &format!("{lens}: a cell is {cell} of {pages}{sampled}"),
        map.focus == Pane::Main,
    );

    let inks: Vec<_> = map.cells.iter().map(|cell| ink(cell, lens, ages)).collect();
    for (first, row) in (0..).step_by(Map::COLUMNS).zip(inks.chunks(Map::COLUMNS)) {
        let line = take_top(area, 1);
        let label = style::faint(format_args!("{:>10}", map.cells[first].blocks.start));
        canvas.line(line, &format!("{label} {}", Ink::draw(row)));
        for (nth, column) in (first..first + row.len()).zip(line.columns().skip(LABEL_WIDTH.into()))
        {
            canvas.spots.push((column, Spot::Within(Pane::Main, nth)));
            if nth == map.at && !line.is_empty() {
                canvas.put(
                    Position::new(column.x, column.y),
                    '◆',
                    Modifier::REVERSED | Modifier::BOLD,
                );
            }
        }
    }
    let mut used = Vec::new();
    inks.iter().for_each(|ink| used.extend((!used.contains(ink)).then_some(*ink)));
    let order = if lens == Lens::Waste { "█▓x░·" } else { "·░▒▓█" };
    used.sort_by_key(|ink| order.chars().position(|glyph| glyph == ink.glyph));
    // A space that does not break keeps each key with its meaning.
    let keys: Vec<_> = used.iter().map(|ink| ink.key().replace(' ', "\u{a0}")).collect();
    let span = if lens == Lens::Age { format!("  of {ages}") } else { String::new() };
    let words = format!("{}{span}\n◆ {}", keys.join("  "), in_words(selected, lens));
    let lines: Vec<_> =
        Prose::of(words).lines(area.width).iter().map(|line| line.replace('\u{a0}', " ")).collect();
    canvas.lines(take_top(area, lines.len()), &lines);
}

fn in_words(cell: &Patch, lens: Lens) -> String {
    let Patch { blocks, space, .. } = cell;
    let place = match blocks.len() {
        1 => format!("block {}", blocks.start),
        _ => format!("blocks {} to {}", blocks.start, blocks.end - 1),
    };
    let share = |part| text::share(part, space.total());
    let facts = match (lens, cell.first_damaged) {
        _ if space.total() == 0 => "not read yet".into(),
        (Lens::Kind, _) => cell
            .kinds
            .iter()
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect::<Vec<_>>()
            .join(", "),
        (Lens::Age, _) => format!("last changed at {}", cell.newest),
        (_, Some(block)) => style::paint(style::BAD, format_args!("damage at block {block}")),
        _ => format!(
            "{} live, {} dead, {} free",
            share(space.live),
            share(space.dead),
            share(space.free)
        ),
    };
    format!("{place}{}: {facts}", if cell.is_sample { ", by one page" } else { "" })
}

fn ink(cell: &Patch, lens: Lens, ages: LsnRange) -> Ink {
    let space = &cell.space;
    let ramp = |ink: Ink, part: u64| {
        let steps = [
            ('·', "none"),
            ('░', "under 25%"),
            ('▒', "25-50%"),
            ('▓', "50-75%"),
            ('█', "over 75%"),
        ];
        let step = if part == 0 { 0 } else { 1 + (part * 4 / space.total()).min(3) };
        let (glyph, meaning) = steps[step as usize];
        Ink { glyph, meaning, style: if part == 0 { style::FAINT } else { ink.style } }
    };
    let marked = |glyph, style, meaning| Ink { glyph, style, meaning };
    match lens {
        _ if space.total() == 0 => marked(' ', style::FAINT, "not read yet"),
        _ if cell.first_damaged.is_some() => marked('!', style::BAD.bold(), "damaged"),
        Lens::Damage if space.unknown == space.total() => Ink::UNKNOWN,
        Lens::Damage => marked('·', style::GOOD, "none seen; F checks more"),
        Lens::Waste => heat_map::ink(space),
        Lens::Dead | Lens::Free if space.unknown * 4 >= space.total() => Ink::UNKNOWN,
        Lens::Dead => ramp(Ink::DEAD, space.dead),
        Lens::Free => ramp(Ink::FREE, space.free),
        Lens::Kind => cell
            .kinds
            .iter()
            .max_by_key(|(_, count)| count)
            .map_or(Ink::UNKNOWN, |&(kind, _)| kind_ink(kind)),
        Lens::Age if cell.newest == Lsn(0) => marked('·', style::FAINT, "no LSN"),
        Lens::Age => {
            let steps = [('░', "oldest quarter"), ('▒', "second"), ('▓', "third"), ('█', "newest")];
            let step =
                (u128::from(cell.newest.0 - ages.start_lsn.0) * 4).checked_div(ages.len().into());
            let (glyph, meaning) = steps[step.unwrap_or(3).min(3) as usize];
            marked(glyph, style::FRAME, meaning)
        }
    }
}

fn kind_ink(kind: PageKind) -> Ink {
    use btree::BtreePageType as Btree;
    use hash::HashPageType as Hash;
    let (glyph, style, meaning) = match kind {
        PageKind::New => ('·', Ink::FREE.style, "new"),
        PageKind::Damaged => ('!', style::BAD, "damaged"),
        PageKind::Heap => ('h', style::GOOD, "heap"),
        PageKind::Zheap => ('z', style::GOOD, "zheap"),
        PageKind::Tpd => ('T', style::FRAME, "TPD"),
        PageKind::ZheapMeta | PageKind::Btree(Btree::Meta) | PageKind::Hash(Hash::Meta) => {
            ('M', style::FRAME, "metapage")
        }
        PageKind::Btree(Btree::Root) => ('R', style::FRAME, "root"),
        PageKind::Btree(Btree::Internal) => ('I', style::FRAME, "internal"),
        PageKind::Btree(Btree::Leaf) => ('l', style::GOOD, "leaf"),
        PageKind::Btree(Btree::HalfDead) => ('x', style::BAD, "half dead"),
        PageKind::Btree(Btree::Deleted) | PageKind::Hash(Hash::Unused) => {
            ('░', Ink::FREE.style, "free to reuse")
        }
        PageKind::Hash(Hash::Bucket) => ('b', style::GOOD, "bucket"),
        PageKind::Hash(Hash::Overflow) => ('o', style::DOUBTFUL, "overflow"),
        PageKind::Hash(Hash::Bitmap) => ('B', style::FRAME, "bitmap"),
        PageKind::Fsm | PageKind::Vm => ('m', style::GOOD, "map"),
        PageKind::Sequence => ('s', style::GOOD, "sequence"),
        PageKind::OtherIndex(_) => ('i', style::GOOD, "index"),
        PageKind::Other => ('p', style::GOOD, "not decoded"),
    };
    Ink { glyph, style, meaning }
}

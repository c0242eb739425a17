//! Draws a [`BlockMap`] and the relation's diagnosis.

use ratatui::{
    layout::{
        Constraint::{Fill, Length},
        Layout, Position, Rect,
    },
    style::Modifier,
};

use super::canvas::{Canvas, take_top};
use crate::{
    access::shared::page_kind::PageKind,
    analysis::survey::BlockSummary,
    base::{
        sort::Sort,
        types::{Count, Fork, Lsn, LsnRange},
    },
    format::index::{btree, hash},
    output::{
        text,
        text::{heat_map, style, style::MapSymbol},
    },
    tui::{
        app::ClickTarget,
        screen::{BlockMap, MapColouring, Pane, WrappedText},
    },
};

/// The width of the grid, including the block number before each row.
const MAP_WIDTH: u16 = 78;
const MIN_REPORT_WIDTH: u16 = 56;
const LABEL_WIDTH: u16 = 11;

/// Draws the map, with the diagnosis beside it if there is room, or else below it. `diagnosis` is
/// `None` while it is being measured. Only the main fork has one.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    map: &mut BlockMap,
    colouring: MapColouring,
    diagnosis: Option<&WrappedText>,
) {
    let (mut grid, beside) = match area.width >= MAP_WIDTH + MIN_REPORT_WIDTH {
        true => {
            let [grid, beside] =
                Layout::horizontal([Length(MAP_WIDTH), Fill(1)]).spacing(2).areas(area);
            (grid, Some(beside))
        }
        false => (area, None),
    };
    draw_cells(canvas, &mut grid, map, colouring);
    let mut report = beside.unwrap_or(grid);
    canvas.click_targets.push((report, ClickTarget::InPane(Pane::Report, 0)));
    let lines = match diagnosis {
        _ if map.fork != Fork::Main => return,
        Some(diagnosis) => diagnosis.lines(report.width),
        None => vec!["Reading the whole relation to diagnose its bloat…".into()],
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

/// Draws the grid, its legend and a line about the selected cell, and cuts them off `area`.
fn draw_cells(canvas: &mut Canvas, area: &mut Rect, map: &BlockMap, colouring: MapColouring) {
    let Some(selected) = map.cells.get(map.at) else {
        return canvas.line(take_top(area, 1), "This fork has no pages.");
    };
    let lsns = || map.cells.iter().map(|cell| cell.newest).filter(|&lsn| lsn != Lsn(0));
    let lsn_range = LsnRange {
        start_lsn: lsns().min().unwrap_or_default(),
        end_lsn: lsns().max().unwrap_or_default(),
    };
    let sampled =
        if map.cells.iter().any(|cell| cell.is_sample) { ", from samples so far" } else { "" };
    let (cell, pages) = (Count(map.blocks_per_cell, "page"), Count(map.extent.len(), "page"));
    canvas.rule(
        take_top(area, 1),
        &format!("{colouring}: {pages}, {cell} per cell{sampled}"),
        map.focus == Pane::Main,
    );

    let symbols: Vec<_> = map.cells.iter().map(|cell| symbol(cell, colouring, lsn_range)).collect();
    for (first, row) in (0..).step_by(BlockMap::COLUMNS).zip(symbols.chunks(BlockMap::COLUMNS)) {
        let line = take_top(area, 1);
        let label = style::faint(format_args!("{:>10}", map.cells[first].blocks.start));
        canvas.line(line, &format!("{label} {}", MapSymbol::draw(row)));
        for (nth, column) in (first..first + row.len()).zip(line.columns().skip(LABEL_WIDTH.into()))
        {
            canvas.click_targets.push((column, ClickTarget::InPane(Pane::Main, nth)));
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
    symbols.iter().for_each(|symbol| used.extend((!used.contains(symbol)).then_some(*symbol)));
    let order = if colouring == MapColouring::Waste { "█▓x░·" } else { "·░▒▓█" };
    used.order_by_key(|symbol| order.chars().position(|glyph| glyph == symbol.glyph));
    // No-break spaces keep each symbol on the same line as its meaning.
    let keys: Vec<_> = used.iter().map(|symbol| symbol.key().replace(' ', "\u{a0}")).collect();
    let span = if colouring == MapColouring::Age {
        format!("  (page LSNs from {lsn_range})")
    } else {
        String::new()
    };
    let words = format!("{}{span}\n◆ {}", keys.join("  "), describe_cell(selected, colouring));
    let lines: Vec<_> = WrappedText::of(words)
        .lines(area.width)
        .iter()
        .map(|line| line.replace('\u{a0}', " "))
        .collect();
    canvas.lines(take_top(area, lines.len()), &lines);
}

fn describe_cell(cell: &BlockSummary, colouring: MapColouring) -> String {
    let BlockSummary { blocks, space, .. } = cell;
    let place = match blocks.len() {
        1 => format!("block {}", blocks.start),
        _ => format!("blocks {} to {}", blocks.start, blocks.end - 1),
    };
    let share = |part| text::share(part, space.total());
    let facts = match (colouring, cell.first_damaged) {
        _ if space.total() == 0 => "not read yet".into(),
        (MapColouring::Kind, _) => cell
            .kinds
            .iter()
            .map(|(kind, count)| {
                format!("{count} {kind} page{}", if *count == 1 { "" } else { "s" })
            })
            .collect::<Vec<_>>()
            .join(", "),
        (MapColouring::Age, _) => format!("last changed at LSN {}", cell.newest),
        (_, Some(block)) => style::paint(style::BAD, format_args!("damage at block {block}")),
        _ => format!(
            "{} live, {} dead, {} free",
            share(space.live),
            share(space.dead),
            share(space.free)
        ),
    };
    format!("{place}{}: {facts}", if cell.is_sample { " (estimated from one page)" } else { "" })
}

/// The symbol and colour of a cell. `lsn_range` spans the newest LSNs of all the cells.
fn symbol(cell: &BlockSummary, colouring: MapColouring, lsn_range: LsnRange) -> MapSymbol {
    let space = &cell.space;
    let ramp = |symbol: MapSymbol, part: u64| {
        let steps = [
            ('·', "none"),
            ('░', "under 25%"),
            ('▒', "25-50%"),
            ('▓', "50-75%"),
            ('█', "over 75%"),
        ];
        let step = if part == 0 { 0 } else { 1 + (part * 4 / space.total()).min(3) };
        let (glyph, meaning) = steps[step as usize];
        MapSymbol { glyph, meaning, style: if part == 0 { style::FAINT } else { symbol.style } }
    };
    let marked = |glyph, style, meaning| MapSymbol { glyph, style, meaning };
    match colouring {
        _ if space.total() == 0 => marked(' ', style::FAINT, "not read yet"),
        _ if cell.first_damaged.is_some() => marked('!', style::BAD.bold(), "damaged"),
        MapColouring::Damage if space.unknown == space.total() => MapSymbol::UNKNOWN,
        MapColouring::Damage => {
            marked('·', style::GOOD, "no damage seen; press F for a full check")
        }
        MapColouring::Waste => heat_map::symbol(space),
        MapColouring::Dead | MapColouring::Free if space.unknown * 4 >= space.total() => {
            MapSymbol::UNKNOWN
        }
        MapColouring::Dead => ramp(MapSymbol::DEAD, space.dead),
        MapColouring::Free => ramp(MapSymbol::FREE, space.free),
        MapColouring::Kind => cell
            .kinds
            .iter()
            .max_by_key(|(_, count)| count)
            .map_or(MapSymbol::UNKNOWN, |&(kind, _)| kind_ink(kind)),
        MapColouring::Age if cell.newest == Lsn(0) => marked('·', style::FAINT, "no LSN"),
        MapColouring::Age => {
            let steps = [('░', "oldest"), ('▒', "older"), ('▓', "newer"), ('█', "newest")];
            let step = (u128::from(cell.newest.0 - lsn_range.start_lsn.0) * 4)
                .checked_div(lsn_range.len().into());
            let (glyph, meaning) = steps[step.unwrap_or(3).min(3) as usize];
            marked(glyph, style::FRAME, meaning)
        }
    }
}

fn kind_ink(kind: PageKind) -> MapSymbol {
    use btree::BtreePageType as Btree;
    use hash::HashPageType as Hash;
    let (glyph, style, meaning) = match kind {
        PageKind::New => ('·', MapSymbol::FREE.style, "new"),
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
            ('░', MapSymbol::FREE.style, "free to reuse")
        }
        PageKind::Hash(Hash::Bucket) => ('b', style::GOOD, "bucket"),
        PageKind::Hash(Hash::Overflow) => ('o', style::DOUBTFUL, "overflow"),
        PageKind::Hash(Hash::Bitmap) => ('B', style::FRAME, "bitmap"),
        PageKind::Fsm | PageKind::Vm => ('m', style::GOOD, "FSM or VM"),
        PageKind::Sequence => ('s', style::GOOD, "sequence"),
        PageKind::OtherIndex(_) => ('i', style::GOOD, "index"),
        PageKind::Other => ('p', style::GOOD, "not decoded"),
    };
    MapSymbol { glyph, style, meaning }
}

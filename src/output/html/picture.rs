//! SVG pictures of how the space of a relation is used.

use maud::{Markup, html};

use crate::{
    access::shared::space::{HeatMap, Space},
    base::types::Size,
};

/// The name and the bytes of each use of space. The name is also its CSS class.
fn parts(space: &Space) -> [(&'static str, u64); 5] {
    [
        ("live", space.live),
        ("dead", space.dead),
        ("unknown", space.unknown),
        ("free", space.free),
        ("overhead", space.overhead()),
    ]
}

/// Where each part ends if the parts are laid end to end, in percent of the total.
fn ends(space: &Space) -> [u64; 5] {
    let mut so_far = 0;
    parts(space).map(|(_, len)| {
        so_far += len;
        (so_far as f64 * 100.0 / space.total().max(1) as f64).round() as u64
    })
}

/// A horizontal bar that is divided by the use of space.
pub fn bar(space: &Space) -> Markup {
    html! {
        svg.bar viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
            @for ((class, _), end) in parts(space).into_iter().zip(ends(space)).rev() {
                rect class=(class) width=(end) height="1" {}
            }
        }
    }
}

/// The colour, name and size of each use of space that is not zero.
pub fn legend(space: &Space) -> Markup {
    html! {
        p.legend {
            @for (class, len) in parts(space).into_iter().filter(|part| part.1 > 0) {
                span { svg viewBox="0 0 1 1" { rect class=(class) width="1" height="1" {} } (class) " " (Size(len)) }
            }
        }
    }
}

/// The relation's blocks from left to right, with the uses of space stacked in each cell. Each part
/// is drawn from the bottom, over the part that comes after it.
pub fn map(map: &HeatMap) -> Markup {
    let (Some(first), Some(last)) = (map.cells.first(), map.cells.last()) else { return html! {} };
    let x = |block: u32| (block - first.first_block) / map.blocks_per_cell;
    let outline = |nth: usize| {
        let heights: Vec<_> =
            map.cells.iter().map(|cell| (ends(&cell.space)[nth], x(cell.first_block))).collect();
        let steps = heights.chunk_by(|left, right| left.0 == right.0);
        let steps: String = steps
            .map(|step| format!("V{}H{}", 100 - step[0].0, step[step.len() - 1].1 + 1))
            .collect();
        format!("M0 100{steps}V100z")
    };
    html! {
        svg.map viewBox={ "0 0 " (x(last.first_block) + 1) " 100" } preserveAspectRatio="none" role="img" aria-label="Space along the file" {
            @for (nth, (class, _)) in parts(&first.space).into_iter().enumerate().rev() {
                path class=(class) d=(outline(nth)) {}
            }
        }
        .axis { small { "block " (first.first_block) } small { "end of the file" } }
    }
}

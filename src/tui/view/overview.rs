use ratatui::layout::Rect;

use super::canvas::{Canvas, take_bottom, take_top};
use crate::{
    analysis::bloat::{Figures, SortKey},
    base::types::Size,
    output::{
        text,
        text::{style, style::Ink},
    },
    tui::screen::{Census, Measure, Overview, Pane, Prose, Subject},
};

pub fn draw(canvas: &mut Canvas, mut area: Rect, overview: &mut Overview, census: &Census) {
    let currency = census.currency.lines(area.width);
    canvas.lines(take_top(&mut area, currency.len().min(3)), &currency);
    let title = |key, title: &str| match overview.sort == key {
        true => format!("▾{title}"),
        false => title.into(),
    };
    let heading = format!(
        "  {:>7} {:>8} {:>6}  {:<16}  {}",
        title(SortKey::Size, "size"),
        title(SortKey::Wasted, "wasted"),
        title(SortKey::Percent, "share"),
        "",
        title(SortKey::Name, "name")
    );
    canvas.line(take_top(&mut area, 1), &style::faint(heading));
    let mut detail = take_bottom(&mut area, 4);
    let Overview { subjects, cursor, .. } = overview;
    canvas.list(area, (Pane::Main, true), cursor, subjects.len(), |nth| {
        (' ', line(&subjects[nth], census))
    });

    let legend = Ink::legend([Ink::LIVE, Ink::DEAD, Ink::FREE, Ink::OVERHEAD, Ink::UNKNOWN]);
    canvas.rule(take_top(&mut detail, 1), &legend, false);
    let words = match subjects.get(cursor.at) {
        None if overview.filter.is_empty() => {
            "There is no table here. `.` shows the system catalogs.".into()
        }
        None => "No name has that in it.".into(),
        Some(&Subject::Database(nth, ..)) => {
            format!("Database {}, with its catalogs.", census.databases[nth])
        }
        Some(&Subject::Relation(nth)) => {
            let line = &census.lines[nth];
            let remark = line.measure.as_ref().and_then(|measure| measure.remark.as_deref());
            format!("{}: {}. {}", style::strong(&line.rel), line.kind, remark.unwrap_or_default())
        }
    };
    canvas.lines(detail, &Prose::of(words).lines(detail.width));
}

fn line(subject: &Subject, census: &Census) -> String {
    let (size, measure, name) = match subject {
        Subject::Database(nth, size, sum) => {
            (Some(*size), Some(sum), style::strong(format_args!("{}/", census.databases[*nth])))
        }
        Subject::Relation(nth) => {
            let line = &census.lines[*nth];
            (line.size, line.measure.as_ref(), line.rel.to_string())
        }
    };
    let figures = match measure.filter(|measure| measure.figures.space.total() > 0) {
        Some(&Measure { figures: Figures { space, wasted_len }, is_lower_bound, .. }) => {
            let wasted = format!("{}{}", Size(wasted_len), if is_lower_bound { "+" } else { "" });
            format!(
                "{wasted:>8} {:>6}  {}",
                text::share(wasted_len, size.unwrap_or(0).max(space.total())),
                text::bloat::bar(&space)
            )
        }
        None => " ".repeat(33),
    };
    format!("{:>7} {figures}  {name}", text::or_unknown(size.map(Size)))
}

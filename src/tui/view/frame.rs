//! The title above every screen, and the footer below it.

use ratatui::layout::{Position, Rect};

use super::canvas::{Canvas, take_top, width_of};
use crate::{
    base::types::printable,
    output::text::style,
    tui::{
        app::{App, ClickTarget},
        keymap::{Action, BINDINGS, KeyBinding},
        screen::WrappedText,
    },
};

/// Draws the breadcrumb on the left, and the filter, a damage warning and progress on the right.
pub fn title(canvas: &mut Canvas, area: Rect, app: &App, activity: Option<String>) {
    let states = [
        Some(app.filter())
            .filter(|filter| !filter.is_empty())
            .map(|filter| format!("/{}", printable(filter))),
        app.has_seen_damage.then(|| "! damage seen".into()),
        if app.is_following { Some("following".into()) } else { activity },
    ];
    let state = states.into_iter().flatten().map(|state| format!("  {state}")).collect::<String>();
    let room = usize::from(area.width).saturating_sub(width_of(&state) + 2);
    let mut crumbs = app.screen.place.crumbs();
    crumbs.insert(0, "pgstrata".into());
    // If the breadcrumb does not fit, drop its start: the end says more.
    while crumbs.len() > 1 && width_of(&crumbs.join(" › ")) > room {
        crumbs.remove(0);
    }
    let breadcrumb = crumbs.join(" › ");
    let gap = " ".repeat(room.saturating_sub(width_of(&breadcrumb)));
    canvas.line(area, &format!(" {}{gap}{state} ", style::strong(breadcrumb)));
    canvas.highlight(area);
}

/// Draws the prompt if one is open, or else the message, or else the keys that apply. For a prompt,
/// it returns the position of the text cursor.
pub fn footer(canvas: &mut Canvas, mut area: Rect, app: &App) -> Option<Position> {
    if let Some(prompt) = &app.prompt {
        let (question, hint) = prompt.question.label_and_hint();
        let mut typed = &*printable(&prompt.text);
        while width_of(typed) + question.len() + 3 > usize::from(area.width) && !typed.is_empty() {
            typed = &typed[typed.ceil_char_boundary(1)..];
        }
        let line = format!("{}: {typed}", style::strong(question));
        canvas.lines(area, &[style::faint(hint), line.clone()]);
        return Some(Position::new(area.x + width_of(&line) as u16, area.bottom() - 1));
    }
    if let Some(message) = &app.message {
        let words: Vec<_> = message.lines().map(|line| printable(line.trim())).collect();
        let lines = WrappedText::of(words.join(" ")).lines(area.width);
        // A long message covers the bottom of the screen.
        let height = (lines.len() as u16).clamp(area.height, area.y / 2 + area.height);
        area = Rect { y: area.bottom() - height, height, ..area };
        area.positions().for_each(|position| canvas.buffer[position].reset());
        canvas.lines(area, &lines);
        canvas.highlight(area);
        return None;
    }

    let is_last = |binding: &&KeyBinding| matches!(binding.action, Action::Help | Action::Quit);
    let offered =
        BINDINGS.iter().filter(|binding| !binding.label.is_empty() && app.offers(binding.action));
    let (last, others): (Vec<_>, Vec<_>) = offered.partition(is_last);
    let label =
        |binding: &KeyBinding| format!("{} {}", style::strong(binding.keys[0]), binding.label);
    let width = |binding: &KeyBinding| width_of(&label(binding)) as u16 + 2;
    let reserved: u16 = last.iter().map(|binding| width(binding)).sum();
    let mut row = take_top(&mut area, 1);
    for binding in others.iter().chain(&last) {
        if width(binding) > row.width + 2 && !area.is_empty() {
            row = take_top(&mut area, 1);
        }
        let kept = if area.is_empty() && !is_last(binding) { reserved } else { 0 };
        if width(binding) + kept <= row.width + 2 {
            canvas.line(row, &label(binding));
            canvas.click_targets.push((
                Rect { width: width(binding) - 2, ..row },
                ClickTarget::Key(binding.action),
            ));
            (row.x, row.width) = (row.x + width(binding), row.width.saturating_sub(width(binding)));
        }
    }
    None
}

//! Draws the [`App`]. Drawing changes only scroll positions, and records the clickable areas.

mod canvas;
mod decoded;
mod frame;
mod listing;
mod map;
mod overview;

use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout,
    },
    style::Color,
};

use self::canvas::Canvas;
use super::{app::App, screen::ScreenContent};

/// The smallest usable terminal, in columns and rows. The layout is designed for 80 by 24.
const MIN_SIZE: (u16, u16) = (40, 12);

/// Draws the title, the current screen and the footer. `activity` is the progress for the title.
pub fn draw(frame: &mut Frame, app: &mut App, activity: Option<String>, has_colour: bool) {
    let area = frame.area();
    let mut canvas = Canvas { buffer: frame.buffer_mut(), click_targets: Vec::new() };
    let mut caret = None;
    if area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1 {
        canvas.lines(area, &["Too small.", "Resize to 80x24."].map(String::from));
    } else {
        let [title, body, footer] = Layout::vertical([Length(1), Fill(1), Length(2)]).areas(area);
        frame::title(&mut canvas, title, app, activity);
        let link = app.target().map(|target| target.breadcrumb_from(&app.screen.place));
        match (&mut app.screen.content, &app.relation_list) {
            (ScreenContent::Overview(overview), Some(relation_list)) => {
                overview::draw(&mut canvas, body, overview, relation_list)
            }
            (ScreenContent::Overview(_), None) => {}
            (ScreenContent::Listing(listing), _) => listing::draw(&mut canvas, body, listing),
            (ScreenContent::Map(map), _) => {
                let diagnosis = app.diagnoses.get(&map.rel);
                map::draw(&mut canvas, body, map, app.colouring, diagnosis)
            }
            (ScreenContent::Decoded(decoded), _) => decoded::draw(&mut canvas, body, decoded, link),
        }
        caret = frame::footer(&mut canvas, footer, app);
    }
    if !has_colour {
        canvas.buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
    app.click_targets = canvas.click_targets;
    caret.into_iter().for_each(|caret| frame.set_cursor_position(caret));
}

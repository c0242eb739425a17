//! Drawing. It changes nothing but what is scrolled into view, and notes where a click means what.

mod canvas;
mod frame;
mod listing;
mod map;
mod overview;
mod sheet;

use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout,
    },
    style::Color,
};

use self::canvas::Canvas;
use super::{app::App, screen::Content};

/// The layout is made for 80 by 24, and is of some use down to this.
const LEAST_SIZE: (u16, u16) = (40, 12);

pub fn draw(frame: &mut Frame, app: &mut App, activity: Option<String>, has_colour: bool) {
    let area = frame.area();
    let mut canvas = Canvas { buffer: frame.buffer_mut(), spots: Vec::new() };
    let mut caret = None;
    if area.width < LEAST_SIZE.0 || area.height < LEAST_SIZE.1 {
        canvas.lines(area, &["Too small:", "80x24 is good."].map(String::from));
    } else {
        let [title, body, footer] = Layout::vertical([Length(1), Fill(1), Length(2)]).areas(area);
        frame::title(&mut canvas, title, app, activity);
        let leads = app.target().map(|target| target.way_from(&app.screen.place));
        match (&mut app.screen.content, &app.census) {
            (Content::Overview(overview), Some(census)) => {
                overview::draw(&mut canvas, body, overview, census)
            }
            (Content::Overview(_), None) => {}
            (Content::Listing(listing), _) => listing::draw(&mut canvas, body, listing),
            (Content::Map(map), _) => {
                let diagnosis = app.diagnoses.get(&map.rel);
                map::draw(&mut canvas, body, map, app.lens, diagnosis)
            }
            (Content::Sheet(sheet), _) => sheet::draw(&mut canvas, body, sheet, leads),
        }
        caret = frame::footer(&mut canvas, footer, app);
    }
    if !has_colour {
        canvas.buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
    app.spots = canvas.spots;
    caret.into_iter().for_each(|caret| frame.set_cursor_position(caret));
}

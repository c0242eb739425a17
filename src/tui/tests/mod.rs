//! Tests that run the browser with its real workers on real fixtures, and draw it into memory. The
//! tests that need a terminal are in `tests/suite/browse.rs`.

mod journeys;
mod random;
mod screens;

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    time::Duration,
};

use ratatui::{
    Terminal,
    backend::TestBackend,
    buffer::Buffer,
    crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind},
};
use tempfile::TempDir;

use super::{BrowseOptions, Browser};
use crate::{analysis::schemas::SchemaOverrides, cluster::Input, recovery::ReplayOptions};

const FOLDER_PREFIX: &str = "fixture_";

/// A cluster from `fixtures/`, unpacked into a temporary folder.
struct Fixture {
    folder: TempDir,
    pgdata: PathBuf,
}

impl Fixture {
    fn archive(name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{name}.tar.zst"))
    }

    fn unpack(name: &str) -> Self {
        // Screens show this path, so its length must be the same on every machine.
        let folder = tempfile::Builder::new()
            .prefix(FOLDER_PREFIX)
            .rand_bytes(6)
            .tempdir_in("/tmp")
            .unwrap();
        let archive = zstd::Decoder::new(File::open(Self::archive(name)).unwrap()).unwrap();
        tar::Archive::new(archive).unpack(&folder).unwrap();
        Self { pgdata: folder.path().join(name).join("pgdata"), folder }
    }

    fn file_of(&self, name: &str) -> PathBuf {
        let selection = input(Some(&self.pgdata)).select(&[name.into()]).unwrap();
        selection.relations[0].relation.describe_path().into()
    }

    fn overwrite(&self, name: &str, offset: u64, bytes: &[u8]) {
        File::options()
            .write(true)
            .open(self.file_of(name))
            .unwrap()
            .write_all_at(bytes, offset)
            .unwrap();
    }

    /// Where the item of a line pointer starts in the file.
    fn offset_of(&self, name: &str, block: usize, lp: usize) -> u64 {
        let pointer = &fs::read(self.file_of(name)).unwrap()[block * 8192 + 20 + 4 * lp..][..2];
        (block * 8192) as u64 + u64::from(u16::from_le_bytes([pointer[0], pointer[1]]) & 0x7FFF)
    }

    fn browse(&self) -> Driver {
        Driver::new(Some(&self.pgdata), None)
    }
}

fn input(pgdata: Option<&Path>) -> Input<'static> {
    let replay = ReplayOptions { wal: Vec::new(), timeline: None, memory: 64 << 20, target: None };
    Input { pgdata: pgdata.map(Into::into), replay: Some(replay), ..Input::default() }
}

/// Sends keys and clicks to a browser, and reads its screen.
struct Driver {
    browser: Browser,
    size: (u16, u16),
}

impl Driver {
    fn new(pgdata: Option<&Path>, relation: Option<&Path>) -> Self {
        let mut driver = Self::unopened(pgdata, relation);
        driver.wait_until_idle();
        driver
    }

    fn unopened(pgdata: Option<&Path>, relation: Option<&Path>) -> Self {
        let options = BrowseOptions {
            input: input(pgdata),
            relation: relation.map(Into::into),
            block: None,
            is_partial: true,
            describe: Box::new(|_, _| Ok(SchemaOverrides::default())),
        };
        Self { browser: Browser::new(options, true).0, size: (80, 24) }
    }

    /// Waits until no worker has anything left to do.
    fn wait_until_idle(&mut self) -> &mut Self {
        self.browser.dispatch();
        loop {
            let is_idle = self.browser.workers.activity().is_none();
            match self.browser.events.recv_timeout(Duration::from_secs(if is_idle {
                0
            } else {
                120
            })) {
                Ok(event) => self.browser.handle(event),
                Err(_) if is_idle => break,
                Err(_) => panic!("a worker hangs"),
            }
        }
        self.buffer();
        self
    }

    /// Presses keys. Each word is the name of a key, or else text to type.
    fn keys(&mut self, words: &str) -> &mut Self {
        use KeyCode::{
            Backspace, Char, Down, End, Enter, Esc, Home, Left, PageDown, Right, Tab, Up,
        };
        let named =
            [Backspace, Down, End, Enter, Esc, Home, Left, PageDown, Right, Tab, Up, Char(' ')];
        for word in words.split(' ') {
            let key = named.iter().find(|key| key.to_string().replace(' ', "") == word);
            for code in key.map_or_else(|| word.chars().map(Char).collect(), |&key| vec![key]) {
                self.browser.app.press(KeyEvent::from(code));
                self.wait_until_idle();
            }
        }
        self
    }

    fn go(&mut self, place: &str) -> &mut Self {
        self.keys(&format!(": {place} Enter"))
    }

    /// Clicks on the first place that shows `text`.
    fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        let found = screen
            .lines()
            .zip(0..)
            .find_map(|(line, row)| Some((line[..line.find(text)?].chars().count() as u16, row)));
        let (column, row) = found.unwrap_or_else(|| panic!("no {text:?} in:\n{screen}"));
        let kind = MouseEventKind::Down(MouseButton::Left);
        self.browser.app.use_mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyEvent::from(KeyCode::Null).modifiers,
        });
        self.wait_until_idle()
    }

    fn buffer(&mut self) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| self.browser.draw(frame)).unwrap().buffer.clone()
    }

    fn screen(&mut self) -> String {
        let buffer = self.buffer();
        let rows = buffer.content.chunks(usize::from(self.size.0).max(1));
        rows.map(|row| {
            row.iter().map(|cell| cell.symbol()).collect::<String>().trim_end().to_owned() + "\n"
        })
        .collect()
    }

    /// Asserts that the screen has `words`, however its lines were wrapped.
    #[track_caller]
    fn shows(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(
            screen.split_whitespace().collect::<Vec<_>>().join(" ").contains(words),
            "no {words:?} in:\n{screen}"
        );
        self
    }

    /// Asserts that the breadcrumb ends with `crumbs`.
    #[track_caller]
    fn is_at(&mut self, crumbs: &str) -> &mut Self {
        let own = self.browser.app.screen.place.crumbs().join(" › ");
        assert!(own.ends_with(crumbs), "not at {crumbs:?}:\n{}", self.screen());
        self
    }
}

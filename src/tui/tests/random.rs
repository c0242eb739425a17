//! Seeded random keys, clicks and terminal sizes, on sound fixtures and on damaged ones.

use std::{collections::HashSet, fs, mem::discriminant, path::Path};

use fastrand::Rng;
use ratatui::crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::{Driver, Fixture};
use crate::tui::{
    keymap::{Action, BINDINGS},
    prompt::Question,
};

const STEPS: usize = 1500;

const ANSWERS: &[&str] = &[
    "0",
    "1",
    "3",
    "4294967295",
    "(1,1)",
    "(0,0)",
    "(2,65535)",
    "0/0",
    "0/C000D8",
    "FFFFFFFF/FFFFFFFF",
    "000000000000368C",
    "FFFFFFFFFFFFFFFF",
    "xid=755",
    "images",
    "id=1",
    "row",
    "\"",
    "pkey",
    "é漢\u{1b}[2J",
    "",
];

/// Returns how many kinds of place the browser visited.
fn press_random_keys(mut driver: Driver, scratch: &Path, rng: &mut Rng) -> usize {
    let mut visited = HashSet::new();
    let keys = BINDINGS.iter().filter(|binding| binding.action != Action::Quit);
    let likely = [KeyCode::Enter, KeyCode::Down, KeyCode::Down].repeat(10);
    let keys: Vec<_> = keys.map(|binding| binding.keys[0]).chain(likely).collect();
    for _ in 0..STEPS {
        let app = &mut driver.browser.app;
        match (&mut app.prompt, rng.u8(..40)) {
            (Some(prompt), _) => {
                prompt.text = match prompt.question {
                    Question::Save => scratch.join(rng.u8(..).to_string()).display().to_string(),
                    _ => rng.choice(ANSWERS).unwrap().to_string(),
                };
                driver.buffer();
                driver.browser.app.press(KeyCode::Enter.into());
            }
            (None, 0) => driver.size = (rng.u16(..200), rng.u16(..60)),
            (None, 1) => driver.size = (80, 24),
            (None, 2) => app.tick(),
            (None, 3..10) => {
                let kinds = [MouseEventKind::ScrollDown, MouseEventKind::Down(MouseButton::Left)];
                // Never click on the footer, because it has the key that quits.
                let (column, row) =
                    (rng.u16(..=driver.size.0), rng.u16(..driver.size.1.max(3) - 2));
                app.use_mouse(MouseEvent {
                    kind: rng.choice(kinds).unwrap(),
                    column,
                    row,
                    modifiers: KeyModifiers::NONE,
                });
            }
            (None, _) => app.press((*rng.choice(&keys).unwrap()).into()),
        }
        // Some keys come while the workers are still busy.
        if rng.u8(..4) > 0 {
            driver.wait_until_idle();
        } else {
            driver.browser.dispatch();
            driver.browser.step(Default::default());
        }
        assert!(!driver.screen().contains(|c: char| c.is_control() && c != '\n'));
        visited.insert(discriminant(&driver.browser.app.screen.place));
    }
    driver.wait_until_idle();
    visited.len()
}

/// Overwrites a few bytes of each page, mostly near its start and end, where its structures are.
fn damage_files(folder: &Path, rng: &mut Rng) {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            damage_files(&path, rng);
        } else if name.starts_with("00000") || name.starts_with("16") && name.len() >= 5 {
            let mut bytes = fs::read(&path).unwrap();
            for page in bytes.as_chunks_mut::<8192>().0 {
                for _ in 0..rng.u8(..4) {
                    let places = [rng.usize(..80), rng.usize(8000..8192), rng.usize(..8192)];
                    page[rng.choice(places).unwrap()] = rng.u8(..);
                }
            }
            fs::write(&path, bytes).unwrap();
        }
    }
}

fn survives(name: &str) {
    let first = std::env::var("PGSTRATA_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for (seed, is_damaged) in (first..).zip([false, true]) {
        println!("seed {seed}");
        let (fixture, rng) = (Fixture::unpack(name), &mut Rng::with_seed(seed));
        if is_damaged {
            damage_files(&fixture.pgdata, rng);
        }
        assert!(press_random_keys(fixture.browse(), fixture.folder.path(), rng) >= 8);
    }
}

#[test]
fn heap_and_indexes() {
    survives("check-16");
}

#[test]
fn zheap_and_undo() {
    survives("z12-tpd");
}

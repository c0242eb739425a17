//! The browser in a real pseudo-terminal. `src/tui/tests` has its screens.

use std::{ffi::OsStr, fs, path::Path, process::Command};

use crate::{
    fixture::{self, Fixture, overwrite},
    run::on,
    support::{server::stdout_of, terminal::Terminal},
};

const DOWN: &str = "\x1b[B";
const BACKSPACE: &str = "\x7f";

pub fn browse(pgdata: &Path, arguments: &[&str], environment: &[(&str, &str)]) -> Terminal {
    let first = [env!("CARGO_BIN_EXE_pgstrata"), "browse", "-D"].map(OsStr::new);
    let words: Vec<_> = first
        .into_iter()
        .chain([pgdata.as_os_str()])
        .chain(arguments.iter().map(OsStr::new))
        .collect();
    Terminal::start(&words, environment)
}

fn has_colour(terminal: &Terminal) -> bool {
    let mut cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
    cells.any(|(row, column)| {
        terminal.emulator.screen().cell(row, column).unwrap().fgcolor() != vt100::Color::Default
    })
}

#[test]
fn keys_and_clicks_lead_from_the_cluster_to_a_byte_and_change_no_file() {
    let fixture = Fixture::unpack("shop");
    let listing =
        || stdout_of(Command::new("find").arg(fixture.root()).args(["-printf", "%p %s %T@ %C@\n"]));
    let before = listing();
    let mut terminal = browse(&fixture.pgdata(), &[], &[]);
    terminal.shows("VACUUM cannot remove 1.2 MB");
    assert!(terminal.emulator.screen().alternate_screen() && has_colour(&terminal));
    terminal.send("\r").shows("The application that prepared");
    terminal.send("ll\r").shows("orders › block 2").shows("─ lp 1 ");
    terminal.send(DOWN).send("j").shows("─ lp 3 ");
    terminal.send("\tj\tl").shows("Byte 7713 is in lp 3: t_xmin");
    // A click on the third line of fields.
    terminal.send("\x1b[<0;5;15M\x1b[<0;5;15m").shows("t_xmax = 753");
    terminal.send(BACKSPACE).shows("◆ block 2:").send("]").shows("t_xmax = 753");
    terminal.send("F").shows("No damage found");
    assert_eq!(terminal.send("q").ends(), 0);
    assert_eq!(listing(), before);
}

#[test]
fn it_survives_any_size() {
    let mut terminal = browse(&fixture::archive("shop"), &["orders", "-b", "3"], &[]);
    terminal.shows("heap page");
    terminal.resize(20, 5).shows("Too small").resize(2, 2).send("jj");
    terminal.resize(200, 60).shows("─ lp 3 ").shows(&" 2e".repeat(16));
    terminal.resize(80, 24).send("?").shows("Switch to the next pane");
    assert_eq!(terminal.send("q").ends(), 0);
}

#[test]
fn the_terminal_is_restored_after_ctrl_c_a_signal_and_a_refusal() {
    let shop = fixture::archive("shop");
    assert_eq!(
        browse(&shop, &[], &[]).shows("orders").send("/q").shows("Filter: q").send("\x03").ends(),
        0
    );

    let mut terminal = browse(&shop, &[], &[]);
    stdout_of(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", terminal.shows("orders").pid())]),
    );
    assert_eq!(terminal.ends(), 0);

    for (arguments, words) in
        [(&["ordres"][..], "there is no relation"), (&["orders", "-b", "999"], "has no block 999")]
    {
        let mut terminal = browse(&shop, arguments, &[]);
        assert_eq!(terminal.ends(), 2);
        terminal.shows(words);
    }
}

#[test]
fn no_color_leaves_the_selection_visible() {
    let mut terminal = browse(&fixture::archive("shop"), &[], &[("NO_COLOR", "1")]);
    terminal.shows("VACUUM cannot remove").shows("q quit");
    let row = terminal.screen().lines().position(|line| line.starts_with('›')).unwrap();
    assert!(
        terminal.emulator.screen().cell(row as u16, 0).unwrap().inverse() && !has_colour(&terminal)
    );
}

#[test]
fn row_data_cannot_steer_the_terminal() {
    let fixture = Fixture::unpack("shop");
    let (file, hostile) = (fixture.file_of("orders"), "\x1b]0;x\x07\x1b[5m\u{9b}2J");
    let start =
        fs::read(&file).unwrap()[..8192].windows(4).rposition(|bytes| bytes == b"new\xf3").unwrap();
    overwrite(&file, start as u64 + 4, hostile.as_bytes());
    let mut terminal = browse(&fixture.pgdata(), &["orders", "-b", "0"], &[]);
    let spelled = r"\u{1b}]0;x\u{7}\u{1b}[5m\u{9b}2J";
    terminal.shows(spelled).send("\tGk").shows("address = ").shows(spelled);
    terminal.send("f]0;x\r").shows("Found 1 item").shows(spelled);
    assert_eq!(terminal.send("q").ends(), 0);
    let raw = String::from_utf8(terminal.raw.clone()).unwrap();
    assert!(["\x1b]", "\x07", "\x1b[5m", "\u{9b}"].iter().all(|sequence| !raw.contains(sequence)));
}

#[test]
fn without_a_terminal_it_names_the_command_to_use() {
    let shop = fixture::archive("shop");
    on(&shop, &["browse"]).exits(2).says("needs a terminal").says("`pgstrata bloat`");
    on(&shop, &["browse", "orders", "-b", "7"]).exits(2).says("`pgstrata page REL -b 7 --hex`");
    on(&shop, &["browse", "--json"]).exits(2).says("browse has no JSON");
}

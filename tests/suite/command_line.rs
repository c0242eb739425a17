//! What every command promises: colour, pipes, completions, and leaving the files alone.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use crate::{
    fixture::{self, Fixture},
    run::{Outcome, command, json_on, pgstrata},
    support::server::stdout_of,
};

fn project_file(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn colour_needs_a_terminal_or_a_request() {
    let fixture = Fixture::unpack("heap-12");
    assert!(!fixture.text(&["bloat"]).stdout.contains('\x1b'));
    assert!(fixture.text(&["bloat", "--color", "always"]).stdout.contains("\x1b[31m"));
    assert!(!fixture.json(&["bloat", "--color", "always"]).stdout.contains('\x1b'));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    for options in [&[][..], &["--json"]] {
        let mut page = command();
        page.args(["page", "orders", "--hex", "-D"]).arg(fixture::archive("shop")).args(options);
        let mut child = page.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), String::from_utf8(output.stderr).unwrap()),
            (Some(0), String::new())
        );
    }
}

#[test]
fn a_full_disk_is_not_success() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let outcome =
        Outcome::of(command().args(["info", "-D"]).arg(fixture::archive("heap-12")).stdout(full));
    outcome.exits(2).says("standard output cannot be written");
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let fixture = Fixture::unpack("shop");
    for arguments in
        [&["bloat", "--map"][..], &["page", "orders"], &["ls"], &["check", "--partial"]]
    {
        let [one, many] =
            ["1", "7"].map(|jobs| fixture.json(&[arguments, &["-j", jobs]].concat()).ok().stdout);
        assert!(one == many, "{arguments:?}");
    }
    let fixture = Fixture::unpack("recovery-16");
    for arguments in [
        &["changes"][..],
        &["changes", "--summary"],
        &["rows", "life", "--at", "before:835"],
        &["history", "life", "(0,1)"],
    ] {
        let [one, many] =
            ["1", "7"].map(|jobs| fixture.json(&[arguments, &["-j", jobs]].concat()).stdout);
        assert!(!one.is_empty() && one == many, "{arguments:?}");
    }
}

#[test]
fn the_data_directory_is_left_as_it_was() {
    let fixture = Fixture::unpack("heap-18");
    let listing =
        || stdout_of(Command::new("find").arg(fixture.root()).args(["-printf", "%p %s %T@ %C@\n"]));
    let before = listing();
    for arguments in
        [&["info"][..], &["ls"], &["bloat"], &["page", "states"], &["check", "--partial"]]
    {
        fixture.text(arguments).ok();
    }
    assert_eq!(listing(), before);
}

#[test]
fn the_completions_are_current() {
    for (shell, file) in
        [("bash", "pgstrata.bash"), ("zsh", "_pgstrata"), ("fish", "pgstrata.fish")]
    {
        let is_current = pgstrata(["completions", shell]).ok().stdout
            == project_file(&format!("completions/{file}"));
        assert!(is_current, "run: cargo run -- completions {shell} > completions/{file}");
    }
}

#[test]
fn the_man_pages_and_the_schemas_are_current() {
    let files = |folder: &Path| -> BTreeMap<_, _> {
        let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
    };
    for (command, kept) in [("man", "man"), ("schemas", "formats/schemas")] {
        let fresh = tempfile::tempdir().unwrap();
        pgstrata([command.as_ref(), fresh.path().as_os_str()]).ok();
        let is_current =
            files(fresh.path()) == files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(kept));
        assert!(is_current, "`pgstrata {command}` does not write what is in {kept}");
    }
}

#[test]
fn man_is_not_taken_for_a_reader_and_stays_out_of_the_cluster() {
    pgstrata(["man", "bloat"]).exits(2).says("pgstrata bloat --help");
    let fixture = Fixture::unpack("heap-12");
    let within = fixture.pgdata().join("man");
    fixture.text(&["man", within.to_str().unwrap()]).exits(2).says("only reads");
}

#[test]
fn every_help_has_an_example() {
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("man")).unwrap();
    let mut checked = 0;
    for page in pages.map(|page| page.unwrap().path()) {
        let command = page.file_stem().unwrap().to_str().unwrap().split('-').skip(1);
        let help = pgstrata(command.chain(["--help"])).ok().stdout;
        let examples = help.split_once("\nExample").map(|(_, examples)| examples);
        assert!(examples.is_some_and(|examples| examples.contains("  pgstrata ")), "{help}");
        checked += 1;
    }
    assert!(checked > 0);
}

/// A lower bound on the time, which no slow machine can break.
#[test]
fn no_more_is_read_than_the_rate_allows() {
    let fixture = Fixture::unpack("shop");
    let (table, archive) = (fixture.file_of("orders"), fixture::archive("shop"));
    for (pgdata, read) in [(&fixture.pgdata(), &table), (&archive, &archive)] {
        let report = |options: &[&str]| {
            json_on(pgdata, &[&["bloat", "orders", "--quick"], options].concat()).ok().stdout
        };
        let (twice_a_second, start) = (2 * read.metadata().unwrap().len(), Instant::now());
        let capped = report(&["--max-rate", &format!("{twice_a_second}B")]);
        assert!(start.elapsed() > Duration::from_millis(450), "{pgdata:?}");
        assert_eq!(capped, report(&[]));
    }
    fixture.text(&["info", "--max-rate", "50"]).exits(2).says("with its unit");
}

/// Each `console` block of the manual starts with a command, and shows the start of its output.
#[test]
fn the_manual_shows_real_output() {
    let mut checked = 0;
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let pages = pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap());
    for page in pages.chain([project_file("README.md")]) {
        for block in page.split("```console\n$ pgstrata ").skip(1) {
            let (arguments, shown) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
            let output = pgstrata(arguments.split(' ')).stdout;
            let mut rest = output.as_str();
            // A line of three dots stands for any lines.
            for part in shown.split("...\n") {
                rest = rest
                    .split_once(part)
                    .unwrap_or_else(|| panic!("pgstrata {arguments} now prints:\n{output}"))
                    .1;
            }
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn the_fixtures_stay_small() {
    let kilobytes = stdout_of(
        Command::new("du").args(["-sk", concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")]),
    );
    assert!(kilobytes.split('\t').next().unwrap().parse::<u32>().unwrap() < 15_000);
}

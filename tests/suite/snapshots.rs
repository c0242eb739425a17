//! The text and the JSON, pinned. The figures in them are checked against servers elsewhere.

use crate::run;

/// A command on a fixture's archive, with what it printed on both streams.
fn transcript(fixture: &str, arguments: &str) -> String {
    let arguments: Vec<_> = arguments.split(' ').collect();
    let outcome = run::on(format!("fixtures/{fixture}.tar.zst"), &arguments).ok();
    if !arguments.contains(&"--json") && !arguments.contains(&"ls") {
        let widest = outcome.stdout.lines().max_by_key(|line| line.chars().count()).unwrap();
        assert!(widest.chars().count() <= 100, "too wide: {widest}");
    }
    format!("$ pgstrata {}\n{}{}", arguments.join(" "), outcome.stdout, outcome.stderr)
}

macro_rules! snapshots {
    ($($name:ident: $fixture:literal, $arguments:literal;)+) => {$(
        #[test]
        fn $name() {
            insta::assert_snapshot!(transcript($fixture, $arguments));
        }
    )+};
}

snapshots! {
    info: "heap-18", "info";
    info_json: "heap-12", "info --json";
    ls: "heap-15", "ls";
    ls_files: "shop", "ls events_q1 --files";
    ls_json: "shop", "ls events_q1 --json";
    bloat: "shop", "bloat";
    bloat_of_a_running_copy: "heap-13", "bloat -d lab";
    bloat_detail_and_map: "shop", "bloat orders events_q1 --map";
    bloat_json: "heap-17", "bloat hot events_new --json";
    page_states: "heap-17", "page states";
    page_hot_chains: "heap-14", "page hot -b 1";
    page_hex: "heap-16", "page sparse --hex";
    page_sequence: "heap-18", "page counter --hex";
    page_fsm: "heap-15", "page vacuumed --fork fsm";
    page_vm: "heap-15", "page vacuumed --fork vm";
    page_json: "heap-13", "page sparse --json";
}

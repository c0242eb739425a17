//! The text and the JSON, pinned. The figures in them are checked against servers elsewhere.

use crate::run;

/// A command on a fixture's archive, with what it printed on both streams.
fn transcript(fixture: &str, arguments: &str) -> String {
    let arguments: Vec<_> = arguments.split(' ').collect();
    let outcome = run::on(format!("fixtures/{fixture}.tar.zst"), &arguments).ok();
    if !arguments.contains(&"--json")
        && !arguments.contains(&"ls")
        && !arguments.contains(&"sql")
        && !arguments.contains(&"--prometheus")
        && !arguments.starts_with(&["wal", "dump"])
    {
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
    bloat_causes_json: "shop", "bloat orders --no-indexes --json";
    bloat_metrics: "shop", "bloat orders --prometheus";
    page_states: "heap-17", "page states";
    page_hot_chains: "heap-14", "page hot -b 1";
    page_hex: "heap-16", "page sparse --hex";
    page_sequence: "heap-18", "page counter --hex";
    page_fsm: "heap-15", "page vacuumed --fork fsm";
    page_vm: "heap-15", "page vacuumed --fork vm";
    index_bloat: "indexes-17", "bloat keys";
    index_bloat_quick: "indexes-12", "bloat shapes --quick --limit 2";
    index_bloat_of_hash: "indexes-16", "bloat hashed_dups_idx hashed_grown_idx";
    index_bloat_json: "indexes-18", "bloat keys_few hashed_dups_idx others_gin --json";
    index_page_btree: "indexes-15", "page keys_few -b 0-3";
    index_page_pivots: "indexes-14", "page shapes_pair -b 3 --hex";
    index_page_hash: "indexes-13", "page hashed_small_idx";
    index_page_gist: "indexes-17", "page others_gist -b 0";
    index_page_json: "indexes-17", "page shapes_pair -b 3 --json";
    zheap_info: "z13-mixed", "info";
    zheap_bloat: "z12-versus-heap", "bloat";
    zheap_bloat_detail: "z12-tpd", "bloat churn tpd_open";
    zheap_bloat_json: "z12-versus-heap", "bloat frag_zheap --json";
    zheap_page_with_tpd: "z12-tpd", "page tpd_open";
    zheap_page_hex: "z12-basics", "page rolled_back --hex";
    zheap_page_pruned: "z12-basics", "page pruned -b 1";
    zheap_page_json: "z12-tpd", "page tpd_open -b 2 --json";
    undo_logs: "z12-undo", "undo logs";
    undo_stats: "z12-undo", "undo stats";
    undo_dump: "z12-undo", "undo dump --relation all_records";
    undo_dump_savepoint: "z12-basics", "undo dump --relation savepoints";
    undo_dump_hex: "z12-basics", "undo dump --pointer 10251 --hex";
    undo_dump_json: "z12-basics", "undo dump --pointer 10251 --json";
    wal_stats: "wal-17", "wal stats -d lab -n 12";
    wal_stats_by_record: "z12-versus-heap", "wal stats --by record -n 6";
    wal_stats_json: "wal-14", "wal stats --relation staging.* --json";
    wal_dump: "wal-18", "wal dump --relation staging.*";
    wal_dump_zheap: "z12-basics", "wal dump --relation rolled_back";
    wal_dump_hex: "wal-16", "wal dump --rmgr Heap/HOT_UPDATE --hex -n 1";
    wal_dump_json: "wal-15", "wal dump --rmgr Transaction/ABORT,Heap/UPDATE --relation never --relation parted --json";
    rows_all: "recovery-16", "rows life --all --ctid --select id,qty --format csv";
    rows_sql: "values-18", "rows t_composite -n 2 --format sql";
    rows_json: "recovery-16", "rows partial --deleted --carve --from-wal -n 2 --json";
    history: "recovery-16", "history life 0,1";
    history_json: "z12-basics", "history moved 2,1 --json";
    history_zheap: "z12-basics", "history moved 2,1";
    check: "indexes-17", "check --partial";
    check_json: "shop", "check orders --json";
    page_json: "heap-13", "page sparse --json";
}

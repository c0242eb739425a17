//! `live run` around its scenarios: the user's scripts, what it leaves behind, and how it fails.

use std::{ffi::OsStr, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    run::{Outcome, Running, command, json_on, list, number, pgstrata, served, text},
    support::{
        server::{Installation, Server, rows},
        terminal::Terminal,
    },
};

/// For TMPDIR. A throwaway server may run as another user.
fn open_folder() -> TempDir {
    let folder = tempfile::Builder::new().prefix("für alle ").tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

fn throwaway(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = command();
    command
        .env("TMPDIR", folder.path())
        .env("PATH", Installation::newest().bindir)
        .env("PGHOST", "/nowhere");
    command.args(["live", "run", "--scale=1"]).args(arguments);
    command
}

fn on_server(server: &Server, user: &str, arguments: &[&str]) -> Command {
    let mut command =
        served(server, &format!("postgres user={user}"), &["live", "run", "--scale=1"]);
    command.args(arguments).current_dir(server.home());
    command
}

fn own_databases(server: &Server) -> Vec<String> {
    let found =
        rows(&mut server.connect("postgres"), "SELECT datname FROM pg_database WHERE oid >= 16384");
    found.iter().map(|row| text(&row["datname"]).into()).collect()
}

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_throwaway_cluster_is_removed_however_the_run_ends_unless_it_is_kept() {
    let folder = open_folder();
    Outcome::of(&mut throwaway(&folder, &["sparse-delete"]))
        .ok()
        .shows("That is 2.0 times")
        .says("removed at the end");
    let run = Running::start(&mut throwaway(&folder, &["hot-page", "--json"])).prints("sample");
    assert_eq!(entries(folder.path()), 1);
    run.interrupt().ends().exits(2).says("stopped before its end");
    assert_eq!(entries(folder.path()), 0);

    let kept = Outcome::of(&mut throwaway(&folder, &["sparse-delete", "--keep", "--json"]))
        .ok()
        .says("pgstrata browse -D");
    let pgdata = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path().join("pgdata");
    let report = json_on(pgdata, &["bloat", "pgbench_accounts"]).ok();
    assert_eq!(report.record("cluster")["activity"], "shut_down");
    assert_eq!(report.record("table")["rebuild_len"], kept.record("result")["rebuild_len"]);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn scripts_run_by_weight_with_their_variables_and_a_seed_repeats_them() {
    let server = Server::started(&Installation::newest(), false);
    let files = [
        (
            "my setup.sql",
            "\u{feff}\\set rows 100 * :scale\r\nCREATE TABLE hits (key int, client int);\r\nCREATE TABLE totals AS SELECT generate_series(1, :rows) AS id;\r\nVACUUM totals;",
        ),
        (
            "often@home.sql",
            "\\set key random_zipfian(1, 100 * :scale, 2)\r\nINSERT INTO hits VALUES (:key, :client_id);\r\n",
        ),
        (
            "seldom.sql",
            "\\set key random(-9, -1)\nBEGIN;\nINSERT INTO hits\n  VALUES (:key, :client_id); -- no :variable\nEND;",
        ),
        ("never.sql", "SELECT 1 / 0;"),
    ];
    files.iter().for_each(|(name, text)| fs::write(server.home().join(name), text).unwrap());
    let hits = |more: &[&str]| {
        let arguments = [
            "--setup=my setup.sql",
            "-foften@home.sql@3",
            "-fseldom.sql",
            "-fnever.sql@0",
            "-c4",
            "-t500",
            "--keep",
            "--json",
        ];
        let result = Outcome::of(on_server(&server, "postgres", &arguments).args(more))
            .ok()
            .record("result");
        let [name] = own_databases(&server).try_into().unwrap();
        let query = "SELECT count(*) AS all, count(*) FILTER (WHERE key > 0) AS often, count(*) FILTER (WHERE key = 1) AS first,
                         count(DISTINCT client) AS clients, sum(key * (client + 1)), pg_relation_size('heap.hits') + pg_relation_size('heap.totals') AS size
                     FROM heap.hits";
        let theirs = rows(&mut server.connect(&name), query).remove(0);
        server.connect("postgres").batch_execute(&format!("DROP DATABASE {name}")).unwrap();
        assert_eq!(
            [
                &result["transactions"],
                &result["scripts"][0]["transactions"],
                &result["table_len_after"]
            ],
            [&theirs["all"], &theirs["often"], &theirs["size"]]
        );
        (theirs, result)
    };
    let (first, _) = hits(&["--seed=7"]);
    assert!(
        first["all"] == 2000
            && first["clients"] == 4
            && (1400..1600).contains(&number(&first["often"]))
    );
    assert!((800..1050).contains(&number(&first["first"])), "{first}");
    let (paced, result) = hits(&["--seed=7", "--rate=1000"]);
    assert!(paced["sum"] == first["sum"] && hits(&["--seed=8"]).0["sum"] != first["sum"]);
    assert!(result["tps"].as_f64().unwrap() < 1100.0, "{result}");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_script_that_fails_is_named_and_one_that_loses_a_race_goes_on() {
    let server = Server::started(&Installation::newest(), false);
    let run = |text: &str| {
        fs::write(server.home().join("s.sql"), text).unwrap();
        Outcome::of(&mut on_server(&server, "postgres", &["-fs.sql", "-t20", "--json"]))
    };
    let update = "UPDATE pgbench_branches SET bbalance = 1;";
    run(&format!("BEGIN;\n{update}\nSELECT absent;\nEND;"))
        .exits(2)
        .says("s.sql, line 3: the server says: column \"absent\"");
    run(&format!("BEGIN;\n{update}\n\\set n 1 / 0\nEND;"))
        .exits(2)
        .says("s.sql, line 3: division by zero");
    run("COPY pgbench_history FROM STDIN;").exits(2).says("line 1").says("no data to send");
    run("SELECT pg_terminate_backend(pg_backend_pid());")
        .exits(2)
        .says("was lost: terminating connection due to administrator command");
    let talkative =
        "COPY pgbench_tellers TO STDOUT;\nDROP TABLE IF EXISTS absent;\nSET TimeZone = 'UTC0';";
    assert_eq!(run(talkative).ok().record("result")["transactions"], 80);
    let racing = format!("BEGIN ISOLATION LEVEL SERIALIZABLE;\n{update}\n\\sleep 5 ms\nEND;");
    let result = run(&racing).ok().record("result");
    assert!(
        number(&result["failures"]) > 0
            && number(&result["failures"]) + number(&result["transactions"]) == 80
    );
    assert_eq!(own_databases(&server), [""; 0]);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn on_a_server_it_says_what_it_will_do_and_touches_only_its_own_database() {
    let mut server = Server::init(&Installation::newest(), false);
    server.configure("max_connections = 20\nlog_statement = ddl\nlog_line_prefix = '<%d> '");
    server.start();
    let outcome =
        Outcome::of(&mut on_server(&server, "postgres", &["catalog-churn", "--html=report.html"]));
    let outcome = outcome
        .ok()
        .says("will create database pgstrata_")
        .says("runs CHECKPOINT before and after")
        .says("free connections for only 12 clients");
    let log = fs::read_to_string(server.home().join("log")).unwrap();
    let outside: Vec<_> =
        log.lines().filter_map(|line| line.strip_prefix("<postgres> LOG:  statement: ")).collect();
    assert!(
        matches!(outside[..], [made, dropped] if made.starts_with("CREATE DATABASE") && dropped.starts_with("DROP DATABASE")),
        "{outside:?}"
    );
    assert_eq!(own_databases(&server), [""; 0]);

    let page = fs::read_to_string(server.home().join("report.html")).unwrap();
    assert!(
        page.contains("<td>dead in catalogs</td>")
            && page.contains("<polyline")
            && !page.contains("<script")
    );
    outcome.shows("With 12 transactions open");
    Outcome::of(&mut on_server(&server, "postgres", &["hot-page", "-c13"]))
        .exits(2)
        .says("needs 18 connections, and the server has room for 17");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_role_without_privileges_gets_the_figures_that_need_none() {
    let server = Server::started(&Installation::newest(), false);
    let roles = "CREATE ROLE joe LOGIN; CREATE ROLE dev LOGIN CREATEDB CONNECTION LIMIT 9; ALTER ROLE dev SET statement_timeout = '30s'";
    server.connect("postgres").batch_execute(roles).unwrap();
    let run = |user| Outcome::of(&mut on_server(&server, user, &["hot-page", "-t50", "--json"]));
    run("joe").exits(2).says("permission denied to create database").says("CREATEDB");
    run("absent").exits(2).says("role \"absent\" does not exist");
    let result = run("dev").ok().says("runs no CHECKPOINT").says("are unknown").record("result");
    assert_eq!(
        json!([result["clients"], result["dead_len"], result["tpd_pages"]]),
        json!([4, null, null])
    );
    assert!(number(&result["multixacts"]) >= 3 && own_databases(&server).is_empty());
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_run_that_is_cut_short_gives_its_samples_and_names_what_it_leaves() {
    let mut server = Server::started(&Installation::newest(), false);
    fs::write(server.home().join("slow.sql"), "SELECT pg_sleep(600);").unwrap();
    let start = |server: &Server, what| {
        Running::start(&mut on_server(server, "postgres", &[what, "--json", "--interval=50ms"]))
            .prints("sample")
    };
    start(&server, "-fslow.sql").interrupt().ends().exits(2).says("stopped before its end");
    assert_eq!(own_databases(&server), [""; 0]);

    let run = start(&server, "long-transaction");
    rows(
        &mut server.connect("postgres"),
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pgstrata'",
    );
    let outcome = run.ends().exits(2).says("the connection to the server was lost");
    assert!(!outcome.stderr.contains("left behind") && own_databases(&server).is_empty());

    let run = start(&server, "long-transaction");
    let [name] = own_databases(&server).try_into().unwrap();
    server.stop("immediate");
    let outcome =
        run.ends().exits(2).says("was lost").says(&format!("Database {name} may be left behind"));
    assert!(outcome.records("result").is_empty() && !outcome.records("sample").is_empty());
    assert_eq!(list(&outcome.record("conclusion")["sentences"]), [Value::Null; 0]);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn on_a_terminal_it_draws_charts_and_control_c_leaves_the_samples() {
    let server = Server::started(&Installation::newest(), false);
    let conninfo = server.conninfo("postgres");
    let words = [
        env!("CARGO_BIN_EXE_pgstrata"),
        "live",
        "run",
        "long-transaction",
        "-s1",
        "--interval=100ms",
        "--server",
        &conninfo,
    ];
    let mut terminal = Terminal::start(&words.map(OsStr::new), &[]);
    terminal.shows("with a snapshot held").shows("latency p99").shows("sessions by wait on heap");
    terminal.resize(10, 3).resize(200, 50).shows("its values run from 0 to max");
    assert_eq!(terminal.send("\x03").ends(), 2);
    terminal.shows("Samples").shows("stopped before its end");
    assert_eq!(own_databases(&server), [""; 0]);
}

#[test]
fn what_cannot_work_is_refused_before_any_server_is_started() {
    let run = |arguments: &[&str]| pgstrata([&["live", "run"], arguments].concat()).exits(2);
    run(&["long-transactions"]).says("long-transaction");
    run(&["bulk-load", "--bindir", "/nowhere"]).says("/nowhere has no initdb and postgres");
    run(&["bulk-load", "--duration", "soon"]).says("such as 500ms, 30s");
    run(&["bulk-load", "-D", "fixtures"]).says("not with -D");
    run(&["-f", "absent.sql@2"]).says("absent.sql: No such file");
    run(&["-f", "fixtures/shop.tar.zst"]).says("Name a file of SQL");
}

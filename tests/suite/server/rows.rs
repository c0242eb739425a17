//! Rows on every major, and their way back into a server.

use std::fs;

use crate::{
    fixture::Fixture,
    rows::{recovery, values},
    run::{json_on, on, text},
    support::{
        capture::{RECOVERY, Recipe, VALUES, copy_out, sql},
        script::Sessions,
        server::{Installation, Server, rows, stdout_of},
    },
};

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn values_equal_copy_and_load_into_a_new_cluster() {
    let many = Recipe { variables: &[(":random", "1500")], ..VALUES };
    for installation in Installation::all() {
        let fixture = Fixture::capture(&many, &installation);
        values::export_equals_copy(&fixture);

        let (server, folder) = (Server::started(&installation, false), fixture.scratch("scripts"));
        values::export(&fixture, &folder, &["--format", "sql"]);
        let script = server.home().join("all.sql");
        let scripts = fs::read_dir(&folder)
            .unwrap()
            .map(|file| file.unwrap().path())
            .filter(|path| !path.to_string_lossy().ends_with(".restore.sql"))
            .map(|path| fs::read_to_string(path).unwrap());
        fs::write(&script, scripts.collect::<String>()).unwrap();
        stdout_of(
            server
                .command("psql")
                .args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file"])
                .arg(script),
        );

        let client = &mut server.connect("postgres");
        let described = rows(client, &sql("answers/columns"));
        for theirs in fixture.answers("columns") {
            let name = theirs["name"].as_str().unwrap();
            let copied = copy_out(client, &format!("COPY \"{name}\" TO STDOUT"));
            assert!(
                copied == fixture.answer_text(&format!("rows/lab.public.{name}.copy")),
                "{name}"
            );
            assert!(described.contains(&theirs), "{theirs}");
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn deleted_rows_come_back_on_every_major() {
    let longer = Recipe { variables: &[(":rounds", "400")], ..RECOVERY };
    for installation in Installation::all() {
        let fixture = Fixture::capture(&longer, &installation);
        recovery::deleted_rows_come_back(&fixture);
        recovery::an_older_snapshot_sees_what_it_saw(&fixture);
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn after_a_crash_the_wal_tells_who_committed() {
    for installation in Installation::all() {
        let mut server = Server::init(&installation, false);
        server.configure("shared_buffers = 1MB");
        server.start();
        // The last table pushes the others' pages out to disk, without a hint bit on them.
        let _open = Sessions::run(
            &server,
            "CREATE TABLE kept (id int);
             CREATE TABLE filler (id int);
             -- session early
             BEGIN;
             INSERT INTO kept VALUES (1);
             -- session main
             CHECKPOINT;
             INSERT INTO kept VALUES (2);
             BEGIN;
             INSERT INTO kept VALUES (-1);
             PREPARE TRANSACTION 'undecided';
             -- session open
             BEGIN;
             INSERT INTO kept VALUES (-2);
             -- session early
             COMMIT;
             INSERT INTO filler SELECT generate_series(1, 300000);
            ",
        );
        server.stop("immediate");
        let all = json_on(server.pgdata(), &["rows", "kept", "--all"]).ok().records("row");
        let states: Vec<_> = all.iter().map(|row| text(&row["state"])).collect();
        assert_eq!(states, ["live", "live", "inserting", "aborted"]);
        let ours = on(server.pgdata(), &["rows", "kept"]).ok().stdout;
        server.start();
        assert_eq!(ours, copy_out(&mut server.connect("postgres"), "COPY kept TO STDOUT"));
    }
}

//! An export that is cut short has no final name, and loads nothing.

use std::{fs, thread, time::Duration};

use super::{Stopped, value};
use crate::{run::command, support::server::Installation};

const TABLE: &str = "CREATE TABLE t AS SELECT i, md5(i::text) FROM generate_series(1, 60000) i;";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_killed_export_leaves_no_file_that_passes_for_whole() {
    let cluster = Stopped::after(&Installation::newest(), TABLE);
    let folder = tempfile::tempdir().unwrap();
    let (arguments, export) = (
        ["rows", "t", "-o", folder.path().to_str().unwrap()],
        folder.path().join("postgres.public.t.copy"),
    );
    let mut slow = command();
    slow.args(arguments).args(["--max-rate", "1MB", "-D"]).arg(cluster.path(""));
    let mut child = slow.spawn().unwrap();
    let has_begun = || {
        fs::read_dir(&folder)
            .unwrap()
            .flatten()
            .any(|file| file.metadata().is_ok_and(|stat| stat.len() > 10_000))
    };
    while !has_begun() {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!export.exists());

    cluster.text(&arguments).ok();
    assert!(fs::read_to_string(export).unwrap() == cluster.copies["t"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_script_that_is_cut_loads_nothing() {
    let mut cluster = Stopped::after(&Installation::newest(), TABLE);
    let script = cluster.text(&["rows", "t", "--format", "sql"]).ok().stdout;
    cluster.server.start();
    let (server, file) = (&cluster.server, cluster.server.home().join("t.sql"));
    let client = &mut server.connect("postgres");
    client.batch_execute("DROP TABLE t").unwrap();
    let load = |script: &str| {
        fs::write(&file, script).unwrap();
        server.command("psql").args(["--no-psqlrc", "--file"]).arg(&file).output().unwrap();
    };
    let half = script.len() / 2;
    for end in [half, script[..half].rfind('\n').unwrap() + 1, script.rfind("COMMIT").unwrap()] {
        load(&script[..end]);
        assert_eq!(value(client, "to_regclass('t') IS NULL"), "true");
    }
    load(&script);
    assert_eq!(value(client, "SELECT count(*) FROM t"), "60000");
}

//! No message repeats a password, wherever a mistake has put it.

use std::fs;

use super::Site;
use crate::run::{Outcome, command};

#[track_caller]
fn assert_secret(outcome: Outcome, input: &str) -> Outcome {
    assert!(!format!("{outcome:?}").to_lowercase().contains("s3cr"), "{input}: {outcome:?}");
    outcome
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_mistaken_connection_string_is_not_repeated() {
    let site = Site::new();
    // With an address, no name is looked up, and the test's own server answers whatever the host.
    let variables = [("PGHOSTADDR", "127.0.0.1"), ("PGUSER", "only_tls")];
    let long = format!("dbname={};s3cret-and-more", "x".repeat(57));
    let with_a_named_password = [
        "host=db;username=u;password=s3cret",
        "Server=db;Database=shop;User Id=u;Password=s3cret",
        "user=u;PWD=s3cret",
        "dbname=shop,Passwd=s3cret",
        "user= password=s3cret",
        "dbname='host=db password = s3cret'",
        "service=shop&pass=s3cret",
        "jdbc:postgresql://db/shop?user=u&password=s3cret",
        "postgresql://db/shop;user=u;password=s3cret",
        "postgresql://db/shop&password%3Ds3cret",
        "postgresql://db?user=u;Password=s3cret",
        "postgresql://db/shop?user=u?password=s3cret",
        "u:s3cret@db",
        "u:s3cret@db:5432/shop?sslmode=require",
        "postgresql:/u:s3cret@db/shop",
        "host=u:s3cret@db",
    ];
    for conninfo in with_a_named_password {
        assert_secret(site.ours_alone(conninfo, &variables), conninfo).exits(2);
    }
    let log = fs::read_to_string(site.server.home().join("log")).unwrap();
    assert!(!log.contains("s3cr"), "it was sent to the server: {log}");

    for conninfo in [
        "u/s3cret@db",
        "db:5432:shop:u:s3cret",
        "shop u s3cret",
        "user=u:s3cret",
        "user=by_scram;Kennwort=s3cret",
        "dbname=postgresql://u:s3cret@db/shop",
        &long,
        "service=u:s3cret",
        "options=s3cret",
        "options='-c work_mem=8MB;password=s3cret'",
        "options='-c work_mem=8MB s3cret'",
        "sslmode=verify-ca sslrootcert=none;password=s3cret",
        "sslcert=by_certificate.crt sslkey=none;password=s3cret",
        "postgresql://u%3As3cret@db",
        "postgresql://u;s3cret@db",
        "postgresql://u@s3cret@db",
        "postgresql://u:/s3cret@db",
        "postgresql://u:p@s3cret/s3cret@db/shop",
        "postgresql://u:p@s3cret?application_name=@db",
        "postgresql://u:s3cret",
        "\"postgresql://u:s3cret@db\"",
        "<postgresql://u:s3cret@db>",
    ] {
        assert_secret(site.ours_alone(conninfo, &variables), conninfo).exits(2);
    }
    assert_secret(site.ours_alone("host=db;s3cret", &variables), "beside an address").ok();
    for host in ["$SOCKET/none;u;s3cret", "@$SOCKET/u:s3cret", "'$SOCKET/none s3cret'"] {
        assert_secret(site.ours_alone(&format!("host={host}"), &[]), host)
            .exits(2)
            .says("not shown");
    }
    for name in ["PGHOST", "PGDATABASE", "PGUSER", "PGSERVICE", "PGOPTIONS"] {
        for words in [&["info"][..], &["live", "watch", "t"], &["live", "run", "long-transaction"]]
        {
            let mut run = command();
            site.set_up(&mut run, &variables).env(name, "postgresql://u:s3cret@db/shop");
            assert_secret(Outcome::of(run.args(words).arg("--server=")), name).exits(2);
        }
    }

    // What hides a name must not keep it from working, nor hide why it failed.
    let names = r#"CREATE ROLE "IAM:ann@example.com" LOGIN"#;
    let psql = ["-p", &site.port.to_string(), "-c", names, "-c", r#"CREATE DATABASE "my shop;1""#];
    crate::support::server::stdout_of(site.server.command("psql").args(psql));
    site.attempt("my shop;1", &variables).ok();
    site.attempt("my shop;2", &variables).exits(2).says("the database does not exist");
    site.attempt("host=$SOCKET user=IAM:ann@example.com", &[]).exits(2).says("asks for a password");
    site.attempt("options='-c work_mem=8XB'", &variables).exits(2).says("8XB");
}

#[test]
fn a_password_in_the_wrong_argument_is_not_repeated() {
    let empty = tempfile::tempdir().unwrap();
    let uri = "postgresql://me:s3cret@/shop";
    for arguments in [
        &["bloat", uri][..],
        &["ls", "-d", uri],
        &["ls", "-Dme:s3cret@db"],
        &["ls", "--dbname=Server=db;Kennwort=s3cret"],
        &["bloat", "Server=db;PASSWORD=s3cret"],
        &["bloat", "jdbc:postgresql://db/shop?x=s3cret"],
        &["bloat", "--", "--server", uri],
        &["bloat", "--sever", "dbname=shop Pwd = s3cret"],
        &["info", "--server", "dbname=shop", "password=s3cret"],
        &["info", "--server", "dbname=shop", "me", "s3cret"],
        &["bloat", "--server", "dbname=shop", "password", "=", "s3cret"],
        &["bloat", "--server", "postgresql://me:top", "s3cret@db"],
        &["info", "--server", "password=top", "--s3cret"],
        &["history", "t", "--server", "password=top", "s3cret"],
        &["--server", "password=top", "s3cret", "info"],
        &["info", "me/s3cret@db"],
        &["db:5432:shop:me:s3cret"],
    ] {
        let outcome = Outcome::of(command().env("PGHOST", empty.path()).args(arguments));
        assert_secret(outcome, &arguments.join(" "))
            .exits(2)
            .says("whole connection string to --server");
    }
    for (arguments, word) in [
        (&["info", "--server", "shop", "--jsno"][..], "--jsno"),
        (&["info", "--server", "password=x", "--via", "post"], "post"),
        (&["--server", "shop", "blaot"], "blaot"),
        (&["info", "orders"], "orders"),
    ] {
        Outcome::of(command().env("PGHOST", empty.path()).args(arguments)).exits(2).says(word);
    }
}

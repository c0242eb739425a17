//! A folder that holds only the configuration, as Debian's /etc/postgresql/17/main does.

use std::{fs, path::PathBuf};

use crate::{fixture::Fixture, run};

/// A new configuration folder. `DATA` in a file stands for the fixture's data directory.
fn configured(fixture: &Fixture, files: &[(&str, &str)]) -> PathBuf {
    let folder = fixture.scratch("etc");
    fs::remove_dir_all(&folder).ok();
    for (name, text) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("DATA", fixture.pgdata().to_str().unwrap())).unwrap();
    }
    folder
}

#[test]
fn it_leads_to_its_data_directory() {
    let fixture = Fixture::unpack("heap-12");
    let expected = fixture.json(&["bloat", "hot"]).ok().records("table");
    let (right, wrong) = ("data_directory = 'DATA'", "data_directory = '/wrong'");
    let cases: [&[(&str, &str)]; 6] = [
        &[("postgresql.conf", "port = 5432\ndata_directory = 'DATA'\t\t# use data elsewhere\n")],
        &[(
            "postgresql.conf",
            "data_directory='/x'\r\nData_Directory 'DATA'\r\n#data_directory='/y'",
        )],
        &[("postgresql.conf", "data_directory = '../heap-12/pgdata'\ninclude_dir = 'conf.d'")],
        &[
            (
                "postgresql.conf",
                "data_directory = '/x'\ninclude 'a/b.conf'\ninclude_if_exists 'no'",
            ),
            ("a/b.conf", "include_if_exists = 'c.conf'"),
            ("a/c.conf", right),
        ],
        &[("postgresql.conf", "include 'a.conf'\ndata_directory = 'DATA'"), ("a.conf", wrong)],
        &[
            ("postgresql.conf", "include_dir = 'conf.d'"),
            ("conf.d/10.conf", wrong),
            ("conf.d/9.conf", right),
            ("conf.d/99.conf.old", wrong),
            ("conf.d/z.conf/a.conf", wrong),
        ],
    ];
    for files in cases {
        let report = run::json_on(configured(&fixture, files), &["bloat", "hot"]);
        let report = report.ok().says("is a configuration folder. Its data_directory");
        assert_eq!(report.records("table"), expected, "{files:?}");
    }
}

#[test]
fn one_that_leads_nowhere_says_why() {
    let fixture = Fixture::unpack("heap-12");
    let cases = [
        ("data_directory = '/no/such/main'", "to /no/such/main, which does not exist"),
        ("#data_directory = 'DATA'", "does not set data_directory"),
        ("\ndata_directory = 'DATA", "has a syntax error in line 2"),
        ("data_directory = '.'", "which is not a data directory"),
        ("data_directory = 'DATA/base'", "base is not a data directory"),
        ("include 'postgresql.conf'", "is included in a loop"),
    ];
    for (text, cause) in cases {
        run::on(configured(&fixture, &[("postgresql.conf", text)]), &["info"]).exits(2).says(cause);
    }
}

#[test]
fn the_remains_of_a_copy_do_not_lead_to_the_original() {
    let fixture = Fixture::unpack("heap-12");
    let files = [("postgresql.conf", "data_directory = 'DATA'"), ("PG_VERSION", "12\n")];
    run::on(configured(&fixture, &files), &["info"]).exits(2).says("is not a data directory");
}

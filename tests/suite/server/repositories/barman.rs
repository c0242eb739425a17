//! Barman's server folders.

use std::{fs, path::Path, process::Command};

use super::{BackedUp, files, folder, listed, with_injury};
use crate::{
    run::{self, json_on},
    support::server::{Installation, Server, stdout_of},
};

/// Barman's servers, which all back up the same cluster.
const METHODS: [(&str, &str); 2] = [
    (
        "rsync",
        "backup_method=local-rsync\nreuse_backup=link\nbackup_options=concurrent_backup\ncompression=gzip",
    ),
    ("tars", "backup_method=postgres\nbackup_compression=gzip\nbackup_compression_level=1"),
];

fn barman(server: &Server, home: &Path) -> Command {
    let mut command = server.command("/usr/bin/barman");
    command.arg("-c").arg(home.join("barman.conf"));
    command
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn backups_equal_barmans_own_recovery() {
    let copies = METHODS.map(|(name, _)| {
        format!("cp %p :home/part && mv :home/part :home/barman/{name}/incoming/%f")
    });
    let mut history = BackedUp::start(
        &Installation::of_major(15),
        &format!("archive_mode = on\narchive_command = '{}'", copies.join(" && ")),
    );
    let (server, home) = (&history.server, history.server.home().to_owned());
    let (user, conninfo) =
        (stdout_of(server.command("/usr/bin/id").arg("-un")), server.conninfo("postgres"));
    let mut configuration = format!(
        "[barman]\nbarman_user={user}barman_home=:home/barman\nlog_file=:home/barman.log\narchiver=on\nimmediate_checkpoint=true\npath_prefix={}\n",
        server.installation.bindir.display()
    );
    for (name, method) in METHODS {
        configuration += &format!("[{name}]\nconninfo={conninfo}\n{method}\n");
    }
    fs::write(home.join("barman.conf"), configuration.replace(":home", home.to_str().unwrap()))
        .unwrap();
    let each = |server: &Server, arguments: &[&str]| {
        METHODS.map(|(name, _)| stdout_of(barman(server, &home).args(arguments).arg(name)))
    };
    for (name, _) in METHODS {
        // This makes the folders, and fails until a segment has arrived.
        barman(server, &home).args(["check", name]).output().unwrap();
    }
    // The archiver has failed without those folders, and would now wait for a minute.
    server.value("pg_switch_wal()");
    each(server, &["switch-wal", "--force", "--archive"]);
    history.make_history(|server, _| drop(each(server, &["backup"])));
    history.finish();
    each(&history.server, &["archive-wal"]);

    for (name, _) in METHODS {
        let repository = home.join("barman").join(name);
        let labels = listed(&json_on(&repository, &["info"]).ok(), "label");
        history.assert_rows_equal(
            |arguments| run::on(&repository, arguments),
            |restored, nth| {
                let spare = format!("--tablespace=spare:{}", folder(restored, "spare").display());
                let staging =
                    format!("--recovery-staging-path={}", folder(restored, "staging").display());
                stdout_of(
                    barman(restored, &home)
                        .args(["recover", &spare, &staging, "--get-wal", name, &labels[nth]])
                        .arg(restored.pgdata()),
                );
                format!("/usr/bin/barman -c {}/barman.conf get-wal {name} %f > %p", home.display())
            },
        );
        let segments = files(&repository, "*/wals/*/????????????????????????");
        let remove = |path: &Path| fs::remove_file(path).unwrap();
        with_injury(&segments[segments.len() - 2], remove, || {
            drop(json_on(&repository, &["check"]).exits(1))
        });
    }
}

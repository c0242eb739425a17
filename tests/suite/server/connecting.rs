//! Logging in. With the same connection string and variables, pgstrata gets in only if psql does,
//! and the other way round.

mod keywords;
mod secrecy;

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use crate::{
    run::{Outcome, command, pgstrata},
    support::{
        server::{Installation, Server, hand_over, stdout_of},
        terminal::Terminal,
    },
};

const PASSWORD: &str = "s3cr:et/@é 'x";
const IN_URI: &str = "s3cr%3Aet%2F%40%C3%A9%20%27x";

const RULES: &str = "
local all postgres trust
local all all scram-sha-256
hostssl all only_tls 127.0.0.1/32 trust
hostnossl all only_plain 127.0.0.1/32 trust
hostssl all by_certificate 127.0.0.1/32 cert
host all by_md5 127.0.0.1/32 md5
host all by_scram 127.0.0.1/32 scram-sha-256
";

/// A server on the loopback address. As in PostgreSQL's manual, its certificate has its name only as
/// the subject. The test's own files are in `client`, which is `$HOME`.
struct Site {
    server: Server,
    port: u16,
    client: tempfile::TempDir,
}

impl Site {
    fn new() -> Self {
        let (mut server, client) =
            (Server::init(&Installation::newest(), false), tempfile::tempdir().unwrap());
        let openssl = |words: &str| {
            stdout_of(Command::new("openssl").args(words.split(' ')).current_dir(&client))
        };
        let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
        for name in ["root", "stranger"] {
            openssl(&format!(
                "req -x509 {key} -keyout {name}.key -out {name}.crt -subj /CN={name}"
            ));
        }
        for name in ["localhost", "by_certificate"] {
            openssl(&format!("req {key} -keyout {name}.key -out {name}.csr -subj /CN={name}"));
            openssl(&format!(
                "x509 -req -in {name}.csr -CA root.crt -CAkey root.key -CAcreateserial -out {name}.crt"
            ));
        }
        openssl("pkey -in by_certificate.key -aes256 -passout pass:sesame -out locked.key");
        for (from, to) in [
            ("localhost.crt", "server.crt"),
            ("localhost.key", "server.key"),
            ("root.crt", "root.crt"),
        ] {
            fs::copy(client.path().join(from), server.pgdata().join(to)).unwrap();
            hand_over(&server.pgdata().join(to));
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        fs::write(server.pgdata().join("pg_hba.conf"), RULES).unwrap();
        server.configure(&format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nssl = on\nssl_ca_file = 'root.crt'"
        ));
        if server.installation.major >= 14 {
            server.configure(&format!(
                "unix_socket_directories = '{0},@{0}/abstract'",
                server.home().display()
            ));
        }
        server.start();
        let password = PASSWORD.replace('\'', "''");
        let roles = format!(
            "CREATE ROLE only_tls SUPERUSER LOGIN; CREATE ROLE only_plain SUPERUSER LOGIN;
             CREATE ROLE by_certificate SUPERUSER LOGIN;
             SET password_encryption = 'scram-sha-256'; CREATE ROLE by_scram SUPERUSER LOGIN PASSWORD '{password}';
             SET password_encryption = md5; CREATE ROLE by_md5 SUPERUSER LOGIN PASSWORD '{password}'"
        );
        stdout_of(server.command("psql").args(["-p", &port.to_string(), "-c", &roles]));
        Self { server, port, client }
    }

    fn write(&self, name: &str, mode: u32, text: &str) {
        let path = self.client.path().join(name);
        fs::write(&path, self.expand(text)).unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }

    fn expand(&self, text: &str) -> String {
        let socket = self.server.home().display().to_string();
        text.replace("$PORT", &self.port.to_string())
            .replace("$SOCKET", &socket)
            .replace("$URI", IN_URI)
    }

    /// Sets the variables so that whatever a connection string leaves out leads to this server.
    fn set_up<'c>(&self, command: &'c mut Command, variables: &[(&str, &str)]) -> &'c mut Command {
        let usual = [
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", "$PORT"),
            ("PGDATABASE", "postgres"),
            ("PGSYSCONFDIR", "."),
        ];
        command.env_clear().current_dir(&self.client).env("HOME", self.client.path());
        command.envs(usual.iter().chain(variables).map(|(name, value)| (name, self.expand(value))))
    }

    #[track_caller]
    fn attempt(&self, conninfo: &str, variables: &[(&str, &str)]) -> Outcome {
        let conninfo = self.expand(conninfo);
        let mut psql = Command::new(self.server.installation.bindir.join("psql"));
        let theirs =
            Outcome::of(self.set_up(&mut psql, variables).args(["-wXc", "SELECT", &conninfo]));
        let ours = self.ours_alone(&conninfo, variables);
        assert_eq!(ours.code, theirs.code, "{conninfo}\n{}\n{}", ours.stderr, theirs.stderr);
        assert!(!format!("{ours:?}").contains("s3cr"), "{ours:?}");
        ours
    }

    fn ours_alone(&self, conninfo: &str, variables: &[(&str, &str)]) -> Outcome {
        Outcome::of(self.set_up(&mut command(), variables).args([
            "info",
            "--server",
            &self.expand(conninfo),
        ]))
    }

    /// For keywords that libpq has had since `major`. With an older psql, only pgstrata is run.
    #[track_caller]
    fn attempt_since(&self, major: u32, conninfo: &str, variables: &[(&str, &str)]) -> Outcome {
        match self.server.installation.major >= major {
            true => self.attempt(conninfo, variables),
            false => self.ours_alone(conninfo, variables),
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_way_to_give_a_server_and_a_password_works_as_in_psql() {
    let site = Site::new();
    let with_password = [("PGUSER", "by_scram"), ("PGPASSWORD", PASSWORD)];
    for conninfo in [
        "postgres",
        "user=by_md5",
        "host=$SOCKET",
        "host=localhost hostaddr=127.0.0.1 channel_binding=require",
        "postgresql:///postgres?host=$SOCKET&application_name=a%20b",
        "host=$SOCKET/none,127.0.0.1 target_session_attrs=primary",
        "target_session_attrs=prefer-standby options='-c work_mem=8MB'",
    ] {
        site.attempt(conninfo, &with_password).ok().shows("running");
    }
    site.attempt("postgres://by_scram:$URI@127.0.0.1:$PORT/postgres", &[("PGPASSWORD", "other")])
        .ok();
    site.attempt(r"user = by_scram password='s3cr:et/@é \'x'", &[]).ok();

    site.attempt("user=by_scram", &[]).exits(2).says("asks for a password").says("as by_scram");
    site.attempt("user=by_scram password=s3cr", &[])
        .exits(2)
        .says("password authentication failed");
    site.attempt("user=nobody", &[]).exits(2).says("no pg_hba.conf entry");
    site.attempt("dbname=absent", &with_password).exits(2).says("\"absent\" does not exist");
    site.attempt("host=$SOCKET/none", &with_password).exits(2).says("/none/.s.PGSQL.");
    site.attempt("target_session_attrs=standby", &with_password)
        .exits(2)
        .says("does not match target_session_attrs");
    site.attempt("sslmod=require", &with_password).exits(2).says("like sslmode");
    site.attempt("port=s3cr", &with_password).exits(2).says("port is not a number");

    let entries =
        "# a note\r\n*:1:*:by_scram:wrong\r\n127.0.0.1:$PORT:*:by_scram:s3cr\\:et/@é 'x\r\n";
    site.write(".pgpass", 0o644, entries);
    site.attempt("user=by_scram", &[]).exits(2).says("chmod 600");
    site.write(".pgpass", 0o600, entries);
    site.attempt("user=by_scram", &[]).ok();
    site.attempt("user=by_md5", &[]).exits(2);

    site.write(
        ".pg_service.conf",
        0o644,
        "[other]\nuser=nobody\n\n[shop]\r\n# a note\r\nuser=by_scram\r\n[last]\nuser=nobody",
    );
    site.write("pg_service.conf", 0o644, "[shop]\nuser=nobody\n[shared]\nuser=only_tls");
    site.attempt("service=shop", &[("PGUSER", "nobody")]).ok();
    site.attempt("postgres", &[("PGSERVICE", "shared")]).ok();
    site.attempt("service=other user=only_tls", &[]).ok();
    site.attempt("service=absent", &[]).exits(2).says("service absent is not defined in");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_sslmode_takes_and_refuses_what_psql_does() {
    let site = Site::new();
    let mut entries = String::new();
    for mode in ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] {
        for root in ["absent.crt", "root.crt", "stranger.crt"] {
            for (user, host) in
                [("only_tls", "localhost"), ("only_tls", "other"), ("only_plain", "localhost")]
            {
                let conninfo = format!(
                    "user={user} host={host} hostaddr=127.0.0.1 sslmode={mode} sslrootcert={root}"
                );
                entries.push(if site.attempt(&conninfo, &[]).code == Some(0) { '+' } else { '-' });
            }
        }
        entries.push(' ');
    }
    assert_eq!(entries, "--+--+--+ ++++++--+ ++++++--+ ++-++---- ---++---- ---+----- ");

    let verified =
        [("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "root.crt"), ("PGUSER", "only_tls")];
    site.attempt("postgres", &verified)
        .exits(2)
        .says("certificate is refused: IP address mismatch");
    site.attempt("sslrootcert=absent.crt", &verified)
        .exits(2)
        .says("no root certificate in absent.crt");
    site.attempt("host=localhost hostaddr=127.0.0.1 sslrootcert=system", &verified).exits(2);
    site.attempt("host=$SOCKET user=postgres", &verified).ok();

    let holder = "user=by_certificate sslcert=by_certificate.crt";
    site.attempt("user=by_certificate", &[]).exits(2).says("requires a valid client certificate");
    site.attempt(&format!("{holder} sslkey=by_certificate.key"), &[]).ok();
    site.attempt(&format!("{holder} sslkey=locked.key sslpassword=sesame"), &[]).ok();
    site.attempt(&format!("{holder} sslkey=locked.key sslpassword=s3cr"), &[])
        .exits(2)
        .says("sslpassword");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn the_clients_of_a_run_get_in_by_every_way_that_its_first_session_does() {
    let site = Site::new();
    site.write("setup.sql", 0o600, "CREATE TABLE t (n int);");
    site.write("wide.sql", 0o600, "SELECT repeat('x', 100000 + :client_id);");
    let mut logins = vec![
        "user=by_md5",
        "user=by_scram channel_binding=require",
        "user=by_scram host=$SOCKET",
        "user=only_plain keepalives_idle=5 tcp_user_timeout=9000",
        "user=only_tls sslmode=allow",
        "user=only_tls host=localhost hostaddr=127.0.0.1 sslmode=verify-full sslrootcert=root.crt",
        "user=by_certificate sslcert=by_certificate.crt sslkey=by_certificate.key",
    ];
    if site.server.installation.major >= 17 {
        logins.push("user=by_scram sslmode=require sslnegotiation=direct channel_binding=require");
    }
    for conninfo in logins {
        let mut run = command();
        site.set_up(&mut run, &[("PGPASSWORD", PASSWORD)]);
        run.args(["live", "run", "--setup=setup.sql", "-fwide.sql", "-c3", "-t5", "--json"]);
        let outcome = Outcome::of(run.args(["--server", &site.expand(conninfo)]));
        assert_eq!(outcome.ok().record("result")["transactions"], 15, "{conninfo}");
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn on_a_terminal_the_password_is_asked_for_and_not_shown() {
    let site = Site::new();
    let conninfo = site.expand("host=127.0.0.1 port=$PORT user=by_scram dbname=postgres");
    let words = [env!("CARGO_BIN_EXE_pgstrata"), "browse", "--server", &conninfo].map(OsStr::new);
    let mut terminal = Terminal::start(&words, &[("HOME", site.client.path().to_str().unwrap())]);
    terminal
        .shows("Password for user by_scram:")
        .hides_input()
        .send(PASSWORD)
        .send("\r")
        .shows("running");
    assert_eq!(terminal.send("q").ends(), 0);
    assert!(!String::from_utf8_lossy(&terminal.raw).contains("s3cr"));
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let conninfo = format!(
        "host=127.0.0.1 port={} user=me connect_timeout=1",
        silent.local_addr().unwrap().port()
    );
    pgstrata(["info", "--server", &conninfo]).exits(2).says("no answer in 1 s");
}

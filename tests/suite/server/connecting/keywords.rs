//! The less usual of libpq's keywords and variables.

use std::{fs, process::Command};

use super::Site;
use crate::{
    run::{Outcome, command},
    support::server::stdout_of,
};

/// All that `PQconndefaults()` lists in libpq 18, each with a value that lets the login succeed.
const ALL: &str = "service=empty user=only_tls password=x passfile=none channel_binding=prefer \
    connect_timeout=9 dbname=postgres host=localhost hostaddr=127.0.0.1 port=$PORT client_encoding=UTF8 \
    options='' application_name=a fallback_application_name=b keepalives=1 keepalives_idle=9 \
    keepalives_interval=9 keepalives_count=9 tcp_user_timeout=-1 sslmode=require sslnegotiation=postgres \
    sslcompression=0 sslcert=none sslkey=none sslcertmode=allow sslpassword=x sslrootcert=none sslcrl=none \
    sslcrldir=none sslsni=1 requirepeer=nobody require_auth='' min_protocol_version=3.0 \
    max_protocol_version=latest ssl_min_protocol_version=TLSv1.2 ssl_max_protocol_version=TLSv1.3 \
    gssencmode=disable krbsrvname=x gsslib=gssapi gssdelegation=0 replication=false \
    target_session_attrs=any load_balance_hosts=disable \
    scram_client_key=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA= \
    scram_server_key=AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA= oauth_issuer=x oauth_client_id=x \
    oauth_client_secret=x oauth_scope=x sslkeylogfile=keys.log";

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn every_keyword_of_libpq_is_taken_or_refused_by_name() {
    let site = Site::new();
    site.write(".pg_service.conf", 0o644, "[empty]\n");
    site.attempt_since(18, ALL, &[]).ok();
    site.ours_alone("user=only_tls sslkeylogfile=ours.log", &[]).ok();
    assert!(fs::read_to_string(site.client.path().join("ours.log")).unwrap().contains("CLIENT_"));

    let user = [("PGUSER", "only_tls")];
    for conninfo in ["max_protocol_version=3.2", "replication=OFF", "replication=n", "sslsni=no"] {
        site.attempt_since(18, conninfo, &user).ok();
    }
    site.attempt("replication=database", &user).ok().says("replication is ignored");
    for (conninfo, words) in [
        ("replication=maybe", "replication must be"),
        ("max_protocol_version=4", "max_protocol_version must be"),
        ("sslnegotiation=direct", "allows a login without TLS"),
        ("gssencmode=require", "gssencmode=require is set"),
        ("sslcertmode=require sslmode=disable user=only_plain", "sslcertmode=require is set"),
        ("require_auth=scram-sha-256", "require_auth is set"),
        ("host=$SOCKET user=postgres requirepeer=stranger", "requirepeer is set"),
    ] {
        site.attempt(conninfo, &user).exits(2).says(words);
    }
    site.ours_alone("user=only_tls", &[("PGMINPROTOCOLVERSION", "3.2")])
        .exits(2)
        .says("cannot enforce");
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn requiressl_is_an_old_name_for_sslmode() {
    let site = Site::new();
    let (plain, required) = (("PGUSER", "only_plain"), ("PGREQUIRESSL", "1"));
    site.attempt("requiressl=1", &[plain]).exits(2);
    site.attempt("postgresql://?requiressl=1", &[plain]).exits(2);
    site.attempt("requiressl=1 user=only_tls", &[]).ok();
    site.attempt("requiressl=1 sslmode=disable", &[plain]).ok();
    site.attempt("sslmode=require requiressl=0", &[plain]).ok();
    site.attempt("postgres", &[plain, required]).exits(2);
    site.attempt("postgres", &[plain, ("PGREQUIRESSL", "true")]).ok();
    site.attempt("postgres", &[plain, required, ("PGSSLMODE", "prefer")]).ok();
    site.attempt("requiressl=0", &[plain, required]).ok();
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn a_folder_of_revocation_lists_is_heeded() {
    let site = Site::new();
    let openssl = |words: &str| {
        stdout_of(Command::new("openssl").args(words.split(' ')).current_dir(&site.client))
    };
    site.write("index", 0o600, "");
    site.write(
        "ca.cnf",
        0o600,
        "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=9",
    );
    let authority = "ca -config ca.cnf -cert root.crt -keyfile root.key";
    for (folder, code) in [("clean", 0), ("revoked", 2)] {
        fs::create_dir(site.client.path().join(folder)).unwrap();
        openssl(&format!("{authority} -gencrl -out {folder}/root.crl"));
        openssl(&format!("rehash {folder}"));
        let conninfo =
            format!("user=only_tls sslmode=verify-ca sslrootcert=root.crt sslcrldir={folder}");
        site.attempt_since(14, &conninfo, &[]).exits(code);
        if code == 0 {
            openssl(&format!("{authority} -revoke localhost.crt"));
        }
    }
}

#[test]
#[ignore = "needs a PostgreSQL server: use tests/run"]
fn abstract_sockets_and_session_defaults_reach_every_session() {
    let site = Site::new();
    assert!(site.server.installation.major >= 14, "abstract sockets need PostgreSQL 14");
    let conninfo = "host=@$SOCKET/abstract user=postgres sslmode=require";
    site.attempt(conninfo, &[]).ok().shows("/abstract/.s.PGSQL.");
    site.attempt("postgresql://postgres@?host=@$SOCKET/abstract", &[]).ok();
    site.attempt("host=@$SOCKET/none", &[]).exits(2).says("no connection to @/");
    site.attempt(conninfo, &[("PGDATESTYLE", "nonsense")]).exits(2).says("DateStyle");

    let check = "SELECT 1 / (current_setting('datestyle') = 'German, DMY' AND current_setting('geqo') = 'off'
                 AND current_setting('timezone') = 'XYZ-3')::int;";
    site.write("check.sql", 0o600, check);
    let mut run = command();
    site.set_up(&mut run, &[("PGDATESTYLE", "German"), ("PGTZ", "XYZ-3"), ("PGGEQO", "off")]);
    run.args(["live", "run", "--setup=check.sql", "-fcheck.sql", "-c2", "-t2", "--json"]);
    let outcome = Outcome::of(run.args(["--server", &site.expand(conninfo)]));
    assert_eq!(outcome.ok().record("result")["transactions"], 4);
}

//! A seeded mix of everything that writes WAL.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use crate::support::{
    script::Sessions,
    server::{Server, hand_over},
    weighted,
};

const SCHEMA: &str = "
    CREATE TABLESPACE spare LOCATION ':home/spare';
    CREATE DATABASE pattern;
    CREATE EXTENSION pgstattuple;
    CREATE FUNCTION noise(len int) RETURNS text LANGUAGE sql AS $$
      SELECT string_agg(md5(random()::text), '') FROM generate_series(0, len / 32) $$;
    CREATE TABLE parent (id int PRIMARY KEY, n int, pad text) WITH (fillfactor = 80);
    CREATE INDEX ON parent (n);
    INSERT INTO parent SELECT g, 0, repeat('p', 90) FROM generate_series(0, 4999) g;
    CREATE TABLE child (id serial PRIMARY KEY, parent int REFERENCES parent, body text);
    CREATE INDEX ON child USING hash (parent);
    CREATE TABLE queue (id bigserial PRIMARY KEY, pad text) TABLESPACE spare;
    CREATE TABLE rewritten (id int PRIMARY KEY, note text);
    CREATE TABLE held (id int);
    CREATE EXTENSION bloom;
    CREATE TABLE places (id int, spot point, tags int[], name text);
    INSERT INTO places SELECT g, point(g % 71, g % 97), '{0}', g FROM generate_series(1, 2600, 9) g;
    CREATE INDEX places_gin ON places USING gin (tags) WITH (fastupdate = off);
    CREATE INDEX places_pending ON places USING gin (tags) WITH (gin_pending_list_limit = 64);
    CREATE INDEX places_gist ON places USING gist (spot);
    CREATE INDEX places_spgist ON places USING spgist (name);
    CREATE INDEX places_brin ON places USING brin (name) WITH (pages_per_range = 1);
    CREATE INDEX places_bloom ON places USING bloom (id);
    VACUUM (FREEZE);
    -- session other pattern
    CREATE TABLE inherited AS SELECT generate_series(1, 500) AS id;";

/// Each statement with its weight. `:n` is a number below 5000, and `:k` is a digit.
const STATEMENTS: [(u32, &str); 30] = [
    (300, "UPDATE parent SET pad = repeat('u', 90 + :k) WHERE id = :n"),
    (200, "UPDATE parent SET n = n + 1 WHERE id BETWEEN :n AND :n + :k"),
    (200, "INSERT INTO child (parent, body) VALUES (:k, noise(:n * 2))"),
    (60, "UPDATE child SET body = noise(:n) WHERE id = (SELECT max(id) - :k FROM child)"),
    (40, "DELETE FROM child WHERE id % 97 = :n % 97"),
    (80, "BEGIN; SELECT FROM parent WHERE id < 10 FOR KEY SHARE; SELECT pg_sleep(0.004); COMMIT"),
    (80, "UPDATE parent SET pad = 'locked' WHERE id = :k"),
    (60, "INSERT INTO parent VALUES (4990 + :n % 300, 0, '') ON CONFLICT (id) DO UPDATE SET n = :k"),
    (
        60,
        "BEGIN; INSERT INTO held VALUES (1); SAVEPOINT a; INSERT INTO held VALUES (2); ROLLBACK TO a;
         SAVEPOINT b; UPDATE parent SET n = -1 WHERE id = :n; RELEASE b; COMMIT",
    ),
    (30, "BEGIN; DELETE FROM queue; INSERT INTO held VALUES (-1); ROLLBACK"),
    (30, "BEGIN; INSERT INTO held VALUES (:n); SAVEPOINT a; INSERT INTO held VALUES (:k); PREPARE TRANSACTION ':k'"),
    (20, "COMMIT PREPARED ':k'"),
    (10, "ROLLBACK PREPARED ':k'"),
    (40, "INSERT INTO queue (pad) SELECT repeat('q', 200) FROM generate_series(1, :k * 20)"),
    (10, "COPY queue (pad) FROM PROGRAM 'seq :n'"),
    (20, "DELETE FROM queue WHERE id > (SELECT min(id) + :k FROM queue)"),
    (20, "VACUUM queue"),
    (10, "VACUUM (FREEZE) parent, child"),
    (20, "INSERT INTO rewritten SELECT g, noise(:k * 500) FROM generate_series(:n, :n + 9) g ON CONFLICT DO NOTHING"),
    (
        100,
        "INSERT INTO places SELECT g, point(g % 71, g % 97), ARRAY[0, g % 300], repeat(':k', g % 40) || g
         FROM generate_series(:n, :n + :k * 4) g",
    ),
    (20, "DELETE FROM places WHERE id BETWEEN :n AND :n + 900"),
    (20, "VACUUM places"),
    (4, "TRUNCATE rewritten"),
    (4, "VACUUM FULL rewritten"),
    (4, "ALTER TABLE rewritten ADD c:n int DEFAULT :k"),
    (12, "CREATE TABLE made_:k AS SELECT g AS id FROM generate_series(1, :n / 5) g; CREATE INDEX ON made_:k (id)"),
    (8, "DROP TABLE made_:k"),
    (2, "VACUUM FULL pg_class"),
    (1, "CREATE DATABASE copy_:k TEMPLATE pattern"),
    (2, "DROP DATABASE copy_:k"),
];

/// Makes the tables that [`under_load`] needs.
pub fn prepare(server: &Server) {
    let location = server.home().join("spare");
    fs::create_dir(&location).unwrap();
    hand_over(&location);
    Sessions::run(server, SCHEMA);
}

/// Runs `event` after each of three clients has run `warm_up` statements. The clients go on until
/// the event is over, or has killed the server.
pub fn under_load<T>(
    server: &mut Server,
    seed: u64,
    warm_up: u32,
    event: impl FnOnce(&mut Server) -> T,
) -> T {
    let (is_over, clients) = (AtomicBool::new(false), [(); 3].map(|()| server.connect("postgres")));
    let (warm, is_warm) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        for (nth, mut client) in (0..).zip(clients) {
            let (is_over, warm) = (&is_over, warm.clone());
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed * 3 + nth);
                client.batch_execute("SET lock_timeout = '50ms'").unwrap();
                for count in (0..).take_while(|_| !is_over.load(Relaxed)) {
                    if count == warm_up {
                        warm.send(()).unwrap();
                    }
                    // Conflicts between the clients are expected, and give aborted transactions.
                    if client.batch_execute(&statement(&mut random)).is_err()
                        && client.batch_execute("ROLLBACK").is_err()
                    {
                        break;
                    }
                }
            });
        }
        drop(warm);
        assert_eq!(is_warm.iter().take(3).count(), 3, "a client lost its connection");
        let _stop_clients = SetOnDrop(&is_over);
        event(server)
    })
}

/// Stops the clients even if the event panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn statement(random: &mut fastrand::Rng) -> String {
    let template = weighted::choose(random, STATEMENTS.iter());
    let (number, digit) = (random.u32(..5000).to_string(), random.u32(..10).to_string());
    template.replace(":n", &number).replace(":k", &digit)
}

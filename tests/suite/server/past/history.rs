//! A seeded history of one database. One thread drives all its sessions, so a seed gives the same
//! history on any server.

use postgres::Client;

use crate::support::{server::Server, weighted};

/// `:full` stands for what makes a table's replica identity full, if the history wants that.
const SCHEMA: &str = r#"
    CREATE FUNCTION noise(seed int, len int) RETURNS text LANGUAGE sql AS $$
        SELECT string_agg(md5(seed || '/' || g), '') FROM generate_series(0, len / 32) g $$;
    CREATE TYPE mood AS ENUM ('calm', 'it''s "odd"');
    CREATE TABLE accounts (id int PRIMARY KEY, balance numeric, note text, mood mood) WITH (fillfactor = 85);
    CREATE INDEX ON accounts (balance);
    CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        account int REFERENCES accounts ON DELETE CASCADE, qty int, total int GENERATED ALWAYS AS (qty * 2) STORED);
    CREATE TABLE docs (id int PRIMARY KEY, body text, tags int[], meta jsonb);
    CREATE TABLE loose (a int, b text, spot point, raw json);
    CREATE TABLE events (id int, day int, at timestamptz, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (0) TO (5);
    CREATE TABLE events_new PARTITION OF events FOR VALUES FROM (5) TO (99);
    CREATE TABLE queue (id serial PRIMARY KEY, pad text);
    CREATE TABLE shifting (id int PRIMARY KEY, note text, n int);
    CREATE TABLE still AS SELECT g AS id FROM generate_series(1, 700) g;
    :full(accounts) :full(orders) :full(docs) :full(loose) :full(events_old) :full(events_new) :full(queue) :full(shifting)
    INSERT INTO accounts SELECT g, g / 7.0, repeat('n', g % 60), 'calm' FROM generate_series(0, 999) g;
    INSERT INTO orders (account, qty) SELECT g % 900, g FROM generate_series(1, 900) g;
    INSERT INTO docs SELECT g, noise(g, g * 300), ARRAY[g, NULL], '{"a": 1.50}' FROM generate_series(0, 29) g;
    INSERT INTO loose SELECT g % 40, E'tab\t(x), \\ "' || g % 3, point(g % 2, 0.1), '{ }' FROM generate_series(1, 300) g;
    INSERT INTO events SELECT g, g % 10, '2026-03-01'::timestamptz + g * interval '1.5 s' FROM generate_series(1, 500) g;
    INSERT INTO queue (pad) SELECT repeat('q', 200) FROM generate_series(1, 300);
    INSERT INTO shifting SELECT g, noise(g, g % 5 * 900), g FROM generate_series(1, 200) g;"#;

/// What any session may run, each with its weight. `:n` is a number below 1000, and `:k` is a digit.
const ROW_CHANGES: [(u32, &str); 17] = [
    (20, "UPDATE accounts SET note = repeat('u', :k * 9) WHERE id BETWEEN :n AND :n + :k"),
    (
        12,
        "UPDATE accounts SET balance = balance + 0.10, mood = 'it''s \"odd\"' WHERE id % 97 = :n % 97",
    ),
    (4, "DELETE FROM accounts WHERE id BETWEEN :n AND :n + 3"),
    (8, "INSERT INTO accounts VALUES (:n, :k, NULL) ON CONFLICT (id) DO UPDATE SET note = NULL"),
    (4, "SELECT FROM accounts WHERE id BETWEEN :n AND :n + 150 FOR KEY SHARE"),
    (
        8,
        "INSERT INTO orders (account, qty) SELECT id, :k FROM accounts WHERE id BETWEEN :n AND :n + :k ORDER BY id",
    ),
    (5, "UPDATE orders SET qty = qty + 1 WHERE id % 50 = :k"),
    (1, "UPDATE orders SET id = DEFAULT WHERE id = :n"),
    (6, "INSERT INTO docs VALUES (:n, noise(:n, :n * 12), '{}', NULL) ON CONFLICT DO NOTHING"),
    (5, "UPDATE docs SET body = noise(:n, :k * 1500) WHERE id = :n % 30"),
    (5, "UPDATE docs SET tags = tags || :k WHERE id % 10 = :k"),
    (3, "DELETE FROM docs WHERE id % 37 = :n % 37"),
    (5, "UPDATE loose SET b = '', a = a + 1 WHERE a = :n % 40"),
    (3, "DELETE FROM loose WHERE a = :n % 45"),
    (3, "INSERT INTO loose SELECT :k, NULL, NULL, '[1,  2]' FROM generate_series(1, :k)"),
    (4, "UPDATE events SET day = :k WHERE id BETWEEN :n / 2 AND :n / 2 + 5"),
    (2, "UPDATE accounts SET note = note WHERE id = :n"),
];

/// What only the session without an open transaction runs.
const UPKEEP: [(u32, &str); 12] = [
    (6, "INSERT INTO queue (pad) SELECT repeat('q', 200) FROM generate_series(1, :k * 20)"),
    (2, "COPY queue (pad) FROM PROGRAM 'seq :n'"),
    (4, "DELETE FROM queue WHERE id > (SELECT min(id) + :k FROM queue)"),
    (4, "VACUUM queue"),
    (5, "VACUUM (TRUNCATE false) accounts, orders, docs, loose, events"),
    (4, "VACUUM (FREEZE, TRUNCATE false) accounts, orders, docs, loose, still"),
    (4, "CHECKPOINT"),
    (6, "UPDATE shifting SET id = id + 1000 WHERE id % 20 = :k"),
    (
        4,
        "INSERT INTO shifting SELECT g, noise(g, :k * 500) FROM generate_series(:n, :n + 9) g ON CONFLICT DO NOTHING",
    ),
    (
        1,
        "DELETE FROM shifting WHERE id % 3 = 0; TRUNCATE shifting; INSERT INTO shifting VALUES (:n, 'new'); TRUNCATE shifting; INSERT INTO shifting VALUES (:k, noise(:n, 9000))",
    ),
    (1, "VACUUM FULL shifting"),
    (1, "ANALYZE"),
];

const DDL: [(u32, &str); 13] = [
    (2, "ALTER TABLE shifting ADD c:k int DEFAULT :n"),
    (2, "ALTER TABLE shifting DROP c:k"),
    (1, "ALTER TABLE shifting RENAME c:k TO r:n"),
    (
        1,
        "UPDATE shifting SET n = :n WHERE id % 9 = 0; ALTER TABLE shifting ALTER n TYPE bigint USING n + 1; UPDATE shifting SET n = -n WHERE id % 7 = 0",
    ),
    (1, "ALTER TABLE loose ADD d:k text DEFAULT 'added :n'"),
    (
        3,
        "CREATE TABLE made_:k (id int, pad text); :full(made_:k) INSERT INTO made_:k SELECT g, noise(g, g % 4 * 1200) FROM generate_series(1, :n / 20) g; CREATE INDEX ON made_:k (id)",
    ),
    (2, "UPDATE made_:k SET id = -id WHERE id % 3 = 0"),
    (3, "DROP TABLE made_:k"),
    (1, "ALTER TABLE made_:k RENAME TO renamed_:n"),
    (1, "ALTER TYPE mood ADD VALUE 'new :n'"),
    (1, "VACUUM FULL pg_class"),
    (1, "VACUUM FULL pg_attribute, pg_namespace, pg_database"),
    (2, "VACUUM (FREEZE, TRUNCATE false) pg_class, pg_attribute, pg_type"),
];

/// What a history has besides changes to rows.
#[derive(Clone, Copy, Default)]
pub struct HistoryOptions {
    pub has_ddl: bool,
    pub has_full_identity: bool,
}

pub struct SeededHistory {
    random: fastrand::Rng,
    options: HistoryOptions,
    main: Client,
    /// Each with whether it has an open transaction.
    others: Vec<(Client, bool)>,
}

impl SeededHistory {
    /// Creates and fills the tables.
    pub fn begin(server: &Server, seed: u64, options: HistoryOptions) -> Self {
        let connect = || {
            let mut client = server.connect("postgres");
            // A session must not wait for another, which the same thread drives.
            client.batch_execute("SET lock_timeout = '5ms'").unwrap();
            client
        };
        let others = [(); 2].map(|()| (connect(), false)).into();
        let mut history =
            Self { random: fastrand::Rng::with_seed(seed), options, main: connect(), others };
        let schema = history.fill_in(SCHEMA);
        history.main.batch_execute(&schema).unwrap();
        history
    }

    fn fill_in(&mut self, template: &str) -> String {
        let (number, digit) =
            (self.random.u32(..1000).to_string(), self.random.u32(..10).to_string());
        let text = template.replace(":n", &number).replace(":k", &digit);
        let mut parts = text.split(":full(");
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| match part.split_once(')').unwrap() {
            (table, rest) if self.options.has_full_identity => {
                format!("{text}ALTER TABLE {table} REPLICA IDENTITY FULL;{rest}")
            }
            (_, rest) => text + rest,
        })
    }

    fn choose(&mut self, lists: &[&[(u32, &str)]]) -> String {
        let chosen = weighted::choose(&mut self.random, lists.iter().copied().flatten());
        self.fill_in(chosen)
    }

    /// Runs `count` statements. Some fail, because they conflict with an open transaction.
    pub fn run(&mut self, count: u32) {
        for _ in 0..count {
            if self.random.u32(..3) == 0 {
                self.step_in_transaction();
                continue;
            }
            let statement = match self.random.u32(..25) {
                0 => self.choose(&[&[
                    (3, "COMMIT PREPARED 'p0'"),
                    (3, "COMMIT PREPARED 'p1'"),
                    (1, "ROLLBACK PREPARED 'p0'"),
                ]]),
                _ => self.choose(&[
                    &ROW_CHANGES,
                    &UPKEEP,
                    if self.options.has_ddl { &DDL } else { &[] },
                ]),
            };
            let _ = self.main.batch_execute(&statement);
        }
    }

    fn step_in_transaction(&mut self) {
        let (nth, choice, change) =
            (self.random.usize(..2), self.random.u32(..20), self.choose(&[&ROW_CHANGES]));
        let (client, is_open) = &mut self.others[nth];
        let (statement, stays_open) = match choice {
            _ if !*is_open => (format!("BEGIN; {change}"), true),
            0..=3 => ("COMMIT".into(), false),
            4 => ("ROLLBACK".into(), false),
            5 | 6 => (format!("PREPARE TRANSACTION 'p{nth}'"), false),
            7..=9 => (format!("SAVEPOINT s; {change}; ROLLBACK TO s"), true),
            10..=12 => (format!("SAVEPOINT s; {change}; RELEASE s"), true),
            13 => (format!("SAVEPOINT s; {change}"), true),
            _ => (change, true),
        };
        *is_open = client.batch_execute(&statement).is_ok() && stays_open;
        if !*is_open {
            client.batch_execute("ROLLBACK").unwrap();
        }
    }

    /// Commits every transaction that is open or prepared.
    pub fn commit_all(&mut self) {
        for (client, is_open) in &mut self.others {
            client.batch_execute("COMMIT").unwrap();
            *is_open = false;
        }
        for gid in ["p0", "p1"] {
            let _ = self.main.batch_execute(&format!("COMMIT PREPARED '{gid}'"));
        }
    }
}

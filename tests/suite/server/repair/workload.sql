CREATE ROLE clerk;
CREATE DATABASE shop OWNER clerk;
CREATE TABLESPACE spare LOCATION ':home/spare';
CREATE TABLE customers (id serial PRIMARY KEY, email text NOT NULL UNIQUE, note text) WITH (fillfactor = 90);
INSERT INTO customers (email, note) SELECT md5(i::text) || '@example.com', 'new' FROM generate_series(1, 1500) i;
CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers, tags int[], place point, total numeric CHECK (total > 0))
    TABLESPACE spare;
CREATE INDEX orders_customer ON orders USING hash (customer);
CREATE INDEX orders_tags ON orders USING gin (tags);
CREATE INDEX orders_place ON orders USING gist (place);
CREATE INDEX orders_total ON orders USING brin (total);
INSERT INTO orders SELECT i, i % 1000 + 1, ARRAY[i % 7, i % 11], point(i, -i), i / 8.0 FROM generate_series(1, 1200) i;
CREATE TABLE documents (id int PRIMARY KEY, body text NOT NULL, extra bytea);
INSERT INTO documents SELECT i, body, CASE WHEN i % 2 = 0 THEN body::bytea END
FROM generate_series(1, 12) i, LATERAL (SELECT string_agg(md5((i * j)::text), '') AS body FROM generate_series(1, 200) j) b;
CREATE TABLE unindexed AS SELECT i AS id, md5(i::text) AS line FROM generate_series(1, 900) i;
CREATE VIEW totals AS SELECT customer, sum(total) FROM orders GROUP BY 1;
CREATE TYPE pair AS (a int, b text);
-- session shop shop
CREATE TABLE items (id int PRIMARY KEY, name text UNIQUE);
ALTER TABLE items OWNER TO clerk;
INSERT INTO items SELECT i, 'Äpfel ' || i FROM generate_series(1, 300) i;
VACUUM FULL pg_class;
-- session admin postgres
VACUUM ANALYZE;
-- backup
UPDATE customers SET note = 'changed' WHERE id % 9 = 0;
DELETE FROM customers WHERE id > 1000 AND id % 13 = 0;
INSERT INTO customers (email) SELECT i || '@example.org' FROM generate_series(1, 200) i;
UPDATE orders SET total = total + 1, tags = tags || 99 WHERE id % 10 = 0;
BEGIN;
DELETE FROM orders WHERE id < 20;
INSERT INTO unindexed VALUES (0, 'rolled back');
ROLLBACK;
CREATE TABLE later (id int PRIMARY KEY, body text);
INSERT INTO later SELECT id, body FROM documents;
-- checkpoint
-- session locker postgres
BEGIN;
SELECT FROM customers WHERE id IN (5, 6, 700) FOR KEY SHARE;
-- session admin postgres
UPDATE customers SET note = 'under a multixact' WHERE id IN (5, 700);
BEGIN;
SELECT FROM customers WHERE id = 6 FOR SHARE;
SAVEPOINT kept;
INSERT INTO unindexed VALUES (901, 'kept');
SAVEPOINT undone;
INSERT INTO unindexed VALUES (902, 'undone');
ROLLBACK TO undone;
COMMIT;
UPDATE documents SET body = reverse(body) WHERE id = 3;
-- session locker postgres
INSERT INTO orders VALUES (5000, 5);
-- session admin postgres
INSERT INTO orders VALUES (1201, 1);

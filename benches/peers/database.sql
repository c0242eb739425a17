-- 200 tables of five shapes. Each tenth table is large, as in an application. :rows is the size of a small one.
SELECT setseed(0.5);
CREATE TEMPORARY TABLE vocabulary AS
SELECT array_agg(translate(substr(md5(i::text), 1, 2 + i % 8), '0123456789', 'etoinshrlu') || CASE WHEN i % 11 = 0 THEN ',' ELSE '' END) AS words
FROM generate_series(1, 2000) i;
-- Frequent words repeat, so this text compresses about as prose does.
CREATE TEMPORARY TABLE prose AS
SELECT string_agg(words[1 + floor(random() ^ 6 * 2000)] || CASE WHEN i % 90 = 0 THEN E'.\n' ELSE ' ' END, '') AS body
FROM (SELECT words || '{}'::text[] AS words FROM vocabulary OFFSET 0) v, generate_series(1, 40000) i;
CREATE TEMPORARY TABLE texts AS SELECT i AS nth, substr(body, i * 97, 24000) AS body FROM prose, generate_series(0, 999) i;
CREATE TEMPORARY TABLE notes AS SELECT nth, substr(body, 1, 20 + nth % 100) AS note FROM texts;
DO $$
DECLARE
    shapes text[] = ARRAY[
        'SELECT i AS id, i % 1000 AS owner, (random() * 1e9)::int8 AS amount, i % 2 = 0 AS is_open, ''2026-01-01''::date + i % 400 AS day, ''name '' || i AS name
         FROM generate_series(1, $1 * 2) i',
        'SELECT i AS id, md5(i::text)::uuid AS token, ''2026-01-01''::timestamptz + random() * ''300 days''::interval AS at, round((random() * 1e4)::numeric, 2) AS price, note,
             jsonb_build_object(''kind'', ''k'' || i % 9, ''count'', i % 100, ''tags'', ARRAY[''a'', md5(i::text)]) AS doc
         FROM generate_series(1, $1) i JOIN notes ON nth = i % 1000',
        'SELECT i AS id, random() * 90 AS latitude, (random() * 40)::float4 AS reading, ARRAY[i, i % 7, i % 100] AS codes, ''10.0.0.0''::inet + i AS address, now() - i * ''1 s''::interval AS at
         FROM generate_series(1, $1) i',
        'SELECT i AS id, ''title '' || i AS title, substr(body, 1, 2100 + i % 900) AS body FROM generate_series(1, $1 / 15) i JOIN texts ON nth = i % 1000',
        'SELECT i AS id, substr(body, 1, 6000 + i * 37 % 18000) AS body FROM generate_series(1, $1 / 80) i JOIN texts ON nth = i % 1000'];
BEGIN
    FOR nth IN 0..199 LOOP
        EXECUTE format('CREATE TABLE t%s AS %s', nth, shapes[1 + nth % 5]) USING :rows * CASE WHEN nth / 5 % 10 = 0 THEN 20 ELSE 1 END;
        EXECUTE format('ALTER TABLE t%s ADD PRIMARY KEY (id)', nth);
    END LOOP;
END $$;
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;

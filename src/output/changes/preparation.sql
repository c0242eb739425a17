
CREATE OR REPLACE FUNCTION pg_temp.pgstrata_stop(cause text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', cause USING HINT = 'The script has stopped, and has changed nothing.';
END $$;

-- Some triggers and rules act even for a replica, and are switched off until the end. The checks of
-- deferrable unique constraints are triggers too, and are switched on.
CREATE TEMP TABLE pgstrata_switches ON COMMIT DROP AS
SELECT format('ALTER TABLE ONLY %s %s %s %I', relid, during, kind, name) AS during,
       format('ALTER TABLE ONLY %s ENABLE %s %s %I', relid,
              CASE mode WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, kind, name) AS after
FROM pgstrata_tables, LATERAL (
    SELECT 'DISABLE', 'RULE', rulename, ev_enabled FROM pg_rewrite
    WHERE ev_class = relid AND ev_enabled IN ('A', 'R')
    UNION ALL
    SELECT CASE tgenabled WHEN 'O' THEN 'ENABLE ALWAYS' ELSE 'DISABLE' END, 'TRIGGER', tgname, tgenabled
    FROM pg_trigger
    WHERE tgrelid = relid AND tgenabled <> 'D'
      AND (tgenabled = 'O') = (tgfoid = 'unique_key_recheck'::regproc)
) switches (during, kind, name, mode);

DO $$ DECLARE switch record; BEGIN
    FOR switch IN TABLE pgstrata_switches LOOP EXECUTE switch.during; END LOOP;
END $$;
SET CONSTRAINTS ALL DEFERRED;

-- Foreign keys are checked once, at the end. Each key has a query for the rows that break it.
CREATE TEMP TABLE pgstrata_keys ON COMMIT DROP AS
WITH written AS (
    SELECT attrelid, attnum FROM pgstrata_tables
    JOIN pg_attribute ON attname = ANY (columns)
     AND (attrelid = relid OR attrelid IN (SELECT pg_partition_ancestors(pgstrata_tables.relid)))
)
SELECT fk.conname, fk.conrelid::regclass, fk.confrelid::regclass, fk.convalidated,
       format('SELECT ROW(%1$s)::text FROM %2$s %3$s c WHERE num_nulls(%1$s) = 0 '
              'AND NOT EXISTS (SELECT FROM %4$s %5$s p WHERE %6$s %7$s)', pairs.columns,
              (SELECT 'ONLY' FROM pg_class WHERE oid = conrelid AND relkind = 'r'), conrelid::regclass,
              (SELECT 'ONLY' FROM pg_class WHERE oid = confrelid AND relkind = 'r'), confrelid::regclass,
              pairs.matches, CASE WHEN to_jsonb(fk) ->> 'conperiod' = 'true' THEN pairs.covers END) AS orphans,
       '{}'::text[] AS old_orphans
FROM pg_constraint fk, LATERAL (
    SELECT string_agg(format('c.%I', c.attname), ', ') AS columns,
           string_agg(format('p.%I OPERATOR(%s.%s) c.%I', p.attname, oprnamespace::regnamespace, oprname, c.attname)
                      || CASE WHEN collname IS NULL THEN ''
                         ELSE format(' COLLATE %s.%I', collnamespace::regnamespace, collname) END,
                      ' AND ') AS matches,
           min(format('HAVING range_agg(p.%I) @> c.%I', p.attname, c.attname))
               FILTER (WHERE own = conkey[cardinality(conkey)]) AS covers
    FROM unnest(conkey, confkey, conpfeqop) pair (own, referenced, operator)
    JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, own)
    JOIN pg_attribute p ON (p.attrelid, p.attnum) = (confrelid, referenced)
    JOIN pg_operator ON pg_operator.oid = pair.operator
    LEFT JOIN pg_collation ON pg_collation.oid = p.attcollation
) pairs
WHERE contype = 'f' AND conparentid = 0 AND EXISTS (
    SELECT FROM written
    WHERE attrelid = conrelid AND attnum = ANY (conkey) OR attrelid = confrelid AND attnum = ANY (confkey)
);

-- A key that is NOT VALID may be broken already.
DO $$ DECLARE fk record; BEGIN
    FOR fk IN SELECT * FROM pgstrata_keys WHERE NOT convalidated LOOP
        EXECUTE format('UPDATE pgstrata_keys SET old_orphans = ARRAY(%s) WHERE orphans = $1', fk.orphans)
        USING fk.orphans;
    END LOOP;
END $$;

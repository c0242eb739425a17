-- Helpers for this session only. They take OIDs, so that no name has to be quoted.
CREATE TEMP TABLE broken_constraints (table_name text, constraint_name text, problem text);

CREATE FUNCTION pg_temp.rebuild(index_oid oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    i record;
    key text;
BEGIN
    SELECT * INTO i FROM pg_index WHERE indexrelid = index_oid AND NOT indisvalid;
    IF FOUND THEN
        EXECUTE format('REINDEX INDEX %s', index_oid::regclass);
    END IF;
EXCEPTION WHEN unique_violation OR exclusion_violation THEN
    -- The index stays invalid. Writes must work again, so that the rows can be corrected.
    UPDATE pg_index SET indisready = false WHERE indexrelid = index_oid;
    IF i.indisexclusion THEN
        GET STACKED DIAGNOSTICS key = PG_EXCEPTION_DETAIL;
        INSERT INTO broken_constraints VALUES (i.indrelid::regclass, index_oid::regclass, key);
        RETURN;
    END IF;
    SELECT string_agg(format('(%s)%s', pg_get_indexdef(index_oid, n, false),
               (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
                FROM pg_collation WHERE oid = i.indcollation[n - 1])), ', ' ORDER BY n)
        INTO key FROM generate_series(1, i.indnkeyatts) n;
    EXECUTE format(
        'INSERT INTO broken_constraints
         SELECT $1, $2, format(''key %%s is in the rows at %%s'', key, string_agg(ctid::text, '' and ''))
         FROM (SELECT ROW(%1$s) AS key, ctid FROM ONLY %2$s WHERE (%3$s) AND ($3 OR num_nulls(%1$s) = 0)) t
         GROUP BY t.key HAVING count(*) > 1',
        key, i.indrelid::regclass, coalesce(pg_get_expr(i.indpred, i.indrelid), 'true'))
    USING i.indrelid::regclass::text, index_oid::regclass::text,
        coalesce((to_jsonb(i) ->> 'indnullsnotdistinct')::bool, false);
END $$;

-- Without tables, it checks every foreign key.
CREATE FUNCTION pg_temp.check_foreign_keys(tables oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
BEGIN
    FOR c IN
        SELECT conname, conrelid, confrelid, keys.*,
            (SELECT CASE relkind WHEN 'r' THEN 'ONLY' END FROM pg_class WHERE oid = conrelid) AS own_only,
            (SELECT CASE relkind WHEN 'r' THEN 'ONLY' END FROM pg_class WHERE oid = confrelid) AS other_only
        FROM pg_constraint, LATERAL (
            SELECT string_agg(format('own.%I', a.attname), ', ' ORDER BY n) AS key,
                string_agg(format('other.%I OPERATOR(%s.%s) own.%I%s', b.attname, oprnamespace::regnamespace, oprname, a.attname,
                    (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
                     FROM pg_collation WHERE oid = b.attcollation AND a.attcollation <> 0)), ' AND ') AS matches
            FROM generate_subscripts(conkey, 1) n
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (conrelid, conkey[n])
            JOIN pg_attribute b ON (b.attrelid, b.attnum) = (confrelid, confkey[n])
            JOIN pg_operator o ON o.oid = conpfeqop[n]) keys
        WHERE contype = 'f' AND conparentid = 0 AND convalidated AND (tables IS NULL OR EXISTS (
            SELECT FROM unnest(tables) t
            WHERE t IN (conrelid, confrelid)
                OR EXISTS (SELECT FROM pg_partition_ancestors(t) WHERE relid IN (conrelid, confrelid))))
    LOOP
        EXECUTE format(
            'INSERT INTO broken_constraints
             SELECT $1, $2, format(''the row at %%s refers to key %%s, which %%s lacks'', own.ctid, ROW(%1$s), $3)
             FROM %2$s %3$s own WHERE num_nulls(%1$s) = 0 AND NOT EXISTS (SELECT FROM %4$s %5$s other WHERE %6$s)',
            c.key, c.own_only, c.conrelid::regclass, c.other_only, c.confrelid::regclass, c.matches)
        USING c.conrelid::regclass::text, c.conname::text, c.confrelid::regclass::text;
    END LOOP;
END $$;

-- Moves a sequence past the values of the column that owns it. One that is lost, and has no such values, starts again.
CREATE FUNCTION pg_temp.advance(sequence_oid oid, is_lost bool) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    s record;
    used bigint;
    latest bigint := pg_sequence_last_value(sequence_oid);
BEGIN
    SELECT * INTO s FROM pg_sequence
    LEFT JOIN pg_depend ON (classid, objid, refclassid) = ('pg_class'::regclass, seqrelid, 'pg_class'::regclass)
        AND deptype IN ('a', 'i')
    LEFT JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE seqrelid = sequence_oid;
    IF s.attname IS NOT NULL THEN
        EXECUTE format('SELECT %s(%I) FROM %s WHERE %2$I BETWEEN $1 AND $2',
            CASE WHEN s.seqincrement > 0 THEN 'max' ELSE 'min' END, s.attname, s.attrelid::regclass)
        INTO used USING s.seqmin, s.seqmax;
    END IF;
    used := CASE WHEN s.seqincrement > 0 THEN greatest(used, latest) ELSE least(used, latest) END;
    IF used IS NOT NULL OR is_lost THEN
        PERFORM setval(sequence_oid::regclass, coalesce(used, s.seqstart), used IS NOT NULL);
    END IF;
END $$;

-- A partition gets its NOT NULL from its root.
CREATE FUNCTION pg_temp.allow_nulls(table_oid oid, column_number int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    name text := (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (table_oid, column_number));
BEGIN
    EXECUTE format('ALTER TABLE %s ALTER %I DROP NOT NULL', coalesce(pg_partition_root(table_oid), table_oid::regclass), name);
EXCEPTION WHEN OTHERS THEN
    INSERT INTO broken_constraints VALUES (table_oid::regclass, name || ' NOT NULL', 'some rows have NULL, and ' || SQLERRM);
END $$;

-- A value that was replaced or salvaged may break a check or a domain. A domain shows that by an error in the cast.
CREATE FUNCTION pg_temp.check_values(table_oid oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    c record;
BEGIN
    FOR c IN
        SELECT conname::text, format('NOT (%s)', pg_get_expr(conbin, conrelid)) AS breaks
        FROM pg_constraint WHERE (conrelid, contype, convalidated) = (table_oid, 'c', true)
        UNION ALL
        SELECT atttypid::regtype::text, format('num_nulls(%I::text::%s) > 1', attname, atttypid::regtype)
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = table_oid AND typtype = 'd'
    LOOP
        BEGIN
            EXECUTE format('INSERT INTO broken_constraints SELECT $1, $2, format(''the row at %%s breaks it'', ctid) FROM ONLY %s WHERE %s',
                table_oid::regclass, c.breaks)
            USING table_oid::regclass::text, c.conname;
        EXCEPTION WHEN OTHERS THEN
            INSERT INTO broken_constraints VALUES (table_oid::regclass, c.conname, SQLERRM);
        END;
    END LOOP;
END $$;

-- Drops the tables' foreign keys, and disables their triggers and their forced row security,
-- so that the rows load in any order and as they are.
CREATE TEMPORARY TABLE pgstrata_later (nth serial, statement text, instead text) ON COMMIT DROP;
CREATE TEMPORARY TABLE pgstrata_last (statement text) ON COMMIT DROP;
DELETE FROM pgstrata_tables USING pg_class WHERE oid = relation AND is_replaced AND NOT pg_has_role(relowner, 'USAGE');
INSERT INTO pgstrata_tables
SELECT relid, is_replaced FROM pgstrata_tables, pg_partition_tree(relation) WHERE level > 0;
DO $$
DECLARE
    one record;
    has_rows bool;
    filled text[];
BEGIN
    FOR one IN SELECT relation FROM pgstrata_tables JOIN pg_class ON oid = relation WHERE relforcerowsecurity LOOP
        EXECUTE format('ALTER TABLE ONLY %s NO FORCE ROW LEVEL SECURITY', one.relation);
        INSERT INTO pgstrata_last VALUES (format('ALTER TABLE ONLY %s FORCE ROW LEVEL SECURITY', one.relation));
    END LOOP;
    FOR one IN SELECT relation FROM pgstrata_tables WHERE NOT is_replaced LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM ONLY %s)', one.relation) INTO has_rows;
        filled := filled || CASE WHEN has_rows THEN ARRAY[one.relation::text] END;
    END LOOP;
    IF filled IS NOT NULL THEN
        RAISE 'nothing was loaded, because some tables have rows already'
        USING HINT = format('If you do not need those rows, run TRUNCATE %s CASCADE; and then this script.', array_to_string(filled, ', '));
    END IF;
    FOR one IN
        SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) AS adding,
            conrelid::regclass AS relation, conname, obj_description(oid, 'pg_constraint') AS comment
        FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid IN (SELECT relation FROM pgstrata_tables)
    LOOP
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', one.relation, one.conname);
        INSERT INTO pgstrata_later (statement, instead) VALUES (one.adding, one.adding || ' NOT VALID'),
            (format('COMMENT ON CONSTRAINT %I ON %s IS %L', one.conname, one.relation, one.comment), NULL);
    END LOOP;
    FOR one IN
        SELECT tgrelid::regclass AS relation, tgname, CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE '' END AS firing
        FROM pg_trigger WHERE tgenabled IN ('O', 'A') AND (NOT tgisinternal OR tgconstraint = 0)
            AND tgrelid IN (SELECT relation FROM pgstrata_tables)
    LOOP
        EXECUTE format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', one.relation, one.tgname);
        INSERT INTO pgstrata_later (statement)
        VALUES (format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', one.relation, one.firing, one.tgname));
    END LOOP;
END $$;

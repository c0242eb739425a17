
-- The checks that were put off.
SET CONSTRAINTS ALL IMMEDIATE;
DO $$ DECLARE fk record; switch record; orphan text; BEGIN
    FOR fk IN TABLE pgstrata_keys LOOP
        EXECUTE format('LOCK TABLE %s, %s IN SHARE MODE', fk.conrelid, fk.confrelid);
        EXECUTE fk.orphans || ' EXCEPT SELECT unnest($1) LIMIT 1' INTO orphan USING fk.old_orphans;
        IF orphan IS NOT NULL THEN
            PERFORM pg_temp.pgstrata_stop(format(
                'the row of %s with the key %s would break the foreign key %I, because %s would lack that key',
                fk.conrelid, orphan, fk.conname, fk.confrelid));
        END IF;
    END LOOP;
    FOR switch IN TABLE pgstrata_switches LOOP EXECUTE switch.after; END LOOP;
END $$;
COMMIT;
\echo 'Done. The changes are committed.'

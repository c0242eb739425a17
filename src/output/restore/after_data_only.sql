-- A table cannot be altered while its deferred constraints wait to be checked.
SET CONSTRAINTS ALL IMMEDIATE;
DO $$
DECLARE
    one record;
BEGIN
    FOR one IN SELECT * FROM pgstrata_later ORDER BY nth LOOP
        CALL pg_temp.attempt(one.statement, one.instead);
    END LOOP;
    FOR one IN SELECT * FROM pgstrata_last LOOP
        EXECUTE one.statement;
    END LOOP;
END $$;
COMMIT;

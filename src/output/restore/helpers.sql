-- A function that a user has put into the schema public must not take the place of one that this script calls.
SET search_path = '';
SET check_function_bodies = off;
SET client_min_messages = warning;
SET statement_timeout = 0;
SET lock_timeout = 0;
SET default_tablespace = '';

-- Runs a statement that lost or damaged rows may not allow. A failure is a warning, and the load goes on.
CREATE OR REPLACE PROCEDURE pg_temp.attempt(statement text, instead text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE statement;
EXCEPTION WHEN integrity_constraint_violation OR invalid_foreign_key OR undefined_table OR undefined_object
        OR undefined_function OR insufficient_privilege OR wrong_object_type OR object_not_in_prerequisite_state
        OR feature_not_supported THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE WARNING '%', SQLERRM USING DETAIL = concat_ws(' ', nullif(detail, ''), 'This statement failed:', statement);
    IF instead IS NOT NULL THEN
        RAISE WARNING 'trying the constraint again as NOT VALID, so that it holds for new rows';
        CALL pg_temp.attempt(instead);
    END IF;
END $$;

-- Read it, and then run it with psql -f, as a superuser. It does everything or nothing.
\set ON_ERROR_STOP on
\set QUIET on
\pset format unaligned
\pset tuples_only on
SET client_encoding = 'UTF8';
BEGIN;

-- These settings make the server read and print values as they are written here.
SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres;
SET LOCAL TimeZone = 'UTC0';
SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = hex;
SET LOCAL lc_monetary = 'C';
SET LOCAL xmloption = content;
SET LOCAL array_nulls = on;
SET LOCAL row_security = off;

-- What triggers, rules and cascades did is among the changes, so they must not act again.
SET LOCAL session_replication_role = replica;

-- The tables that this script changes, and the columns that it writes.
CREATE TEMP TABLE pgstrata_tables (relid regclass, columns name[]) ON COMMIT DROP;

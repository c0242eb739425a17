-- Dead rows all through the table. Reading it once sets its hint bits, which favours the server.
CREATE EXTENSION pgstattuple;
CREATE EXTENSION pageinspect;
UPDATE pgbench_accounts SET abalance = 1 WHERE aid % 20 = 0;
DELETE FROM pgbench_accounts WHERE aid % 7 = 0;
SELECT pgstattuple('pgbench_accounts');
CHECKPOINT;

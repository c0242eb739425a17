-- pgbench's transaction, without the round trips. Its first touch of each page logs an image.
SET synchronous_commit = off;
DO $$
DECLARE
  start_lsn pg_lsn := pg_current_wal_insert_lsn();
  account int;
BEGIN
  PERFORM setseed(0);
  WHILE pg_current_wal_insert_lsn() - start_lsn < :megabytes * 1024.0 * 1024 LOOP
    account := 1 + floor(random() * :accounts);
    UPDATE pgbench_accounts SET abalance = abalance + 1 WHERE aid = account;
    UPDATE pgbench_tellers SET tbalance = tbalance + 1 WHERE tid = 1 + account % 10;
    UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1;
    INSERT INTO pgbench_history VALUES (1, 1, account, 1, now());
    COMMIT;
  END LOOP;
END $$;

DO $$
BEGIN
  FOR nth IN 1..20000 LOOP
    EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, placed timestamptz, note text)', nth);
    EXECUTE format('INSERT INTO t%s VALUES (1, now(), ''one row'')', nth);
    IF nth % 100 = 0 THEN COMMIT; END IF;
  END LOOP;
END $$;

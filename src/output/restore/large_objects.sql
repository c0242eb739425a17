SET search_path = '';
DO $$
BEGIN
    PERFORM lo_create(loid) FROM (SELECT loid FROM pgstrata_objects UNION SELECT loid FROM pgstrata_pages) ids;
    PERFORM lo_put(loid, pageno * 2048::int8, data) FROM pgstrata_pages WHERE data <> '';
    -- An empty page marks the end of an object that lo_truncate has made longer.
    PERFORM lo_truncate64(lo_open(loid, x'20000'::int), pageno * 2048::int8) FROM pgstrata_pages ended
    WHERE data = '' AND NOT EXISTS (SELECT FROM pgstrata_pages WHERE loid = ended.loid AND pageno > ended.pageno);
END $$;
DROP TABLE pgstrata_objects, pgstrata_pages;

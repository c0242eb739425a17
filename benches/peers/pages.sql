-- An object for each page, with its header and its items.
COPY (
  SELECT json_build_object(
    'block', block,
    'header', (SELECT to_json(header) FROM page_header(page) header),
    'items', (SELECT json_agg(item) FROM heap_page_items(page) item))
  FROM generate_series(0, (pg_relation_size('pgbench_accounts') / 8192 - 1)::int) block,
    get_raw_page('pgbench_accounts', block) page
) TO '/dev/null'

-- Rows like pgbench's accounts. Reading the heap table sets its hint bits.
CREATE TABLE on_heap (aid int, bid int, abalance int, filler char(84));
CREATE TABLE on_zheap (LIKE on_heap) USING zheap;
INSERT INTO on_heap SELECT g, g / 100000, 0, '' FROM generate_series(1, :scale * 100000) g;
INSERT INTO on_zheap SELECT * FROM on_heap;

-- Transactions of 70 random updates, 20 inserts and 10 random deletes each. Seeded, so repeatable.
DO $$
DECLARE
  k bigint;
  next_id bigint := :rows;
  ts timestamptz;
BEGIN
  PERFORM setseed(0.43);
  FOR t IN 1..:transactions LOOP
    FOR i IN 0..99 LOOP
      ts := timestamptz '2026-01-01 00:00:00+00' + (t * 100 + i + random()) * interval '1 millisecond';
      IF i % 10 < 7 THEN
        LOOP
          k := 1 + floor(random() * next_id);
          UPDATE orders SET status = make_status(random()), amount = round((random() * 5000)::numeric, 2),
            qty = 1 + (random() * 19)::int, updated_at = ts, flag = NOT flag WHERE id = k;
          EXIT WHEN found;
        END LOOP;
      ELSIF i % 10 < 9 THEN
        next_id := next_id + 1;
        INSERT INTO orders VALUES (next_id, (random() * 200000)::int, 'new', round((random() * 5000)::numeric, 2),
          1 + (random() * 19)::int, make_note(next_id), md5('r' || next_id)::uuid, ts, ts, random() < 0.5);
      ELSE
        LOOP
          k := 1 + floor(random() * next_id);
          DELETE FROM orders WHERE id = k;
          EXIT WHEN found;
        END LOOP;
      END IF;
    END LOOP;
    COMMIT;
  END LOOP;
END $$

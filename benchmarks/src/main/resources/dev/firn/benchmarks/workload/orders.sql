-- A table to copy, and the transactions that change it. The session is seeded, so they repeat.
CREATE TABLE :table (
  id :key_type, customer_id int, status text, amount numeric(12,2), qty int,
  note text, ref uuid, created_at timestamptz, updated_at timestamptz, flag boolean);
ALTER TABLE :table ALTER note SET STORAGE EXTERNAL;
INSERT INTO :table
SELECT make_key(g), (random() * 200000)::int, make_status(random()), round((random() * 5000)::numeric, 2),
  1 + (random() * 19)::int, :note(g), md5('r' || g)::uuid,
  timestamptz '2025-01-01 00:00:00+00' + (g * 10 + random()) * interval '1 second',
  timestamptz '2025-01-02 00:00:00+00' + (g * 10 + random()) * interval '1 second', random() < 0.5
FROM generate_series(1::bigint, :rows) g;
ALTER TABLE :table ADD PRIMARY KEY (id);
ALTER PUBLICATION peers ADD TABLE :table;

-- Updates random rows, and leaves their notes alone.
CREATE FUNCTION update_:table(updates int, last_id bigint, ts timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  k bigint;
BEGIN
  WHILE updates > 0 LOOP
    k := 1 + floor(random() * last_id);
    UPDATE :table SET status = make_status(random()), amount = round((random() * 5000)::numeric, 2),
      qty = 1 + (random() * 19)::int, updated_at = ts + random() * interval '1 second', flag = NOT flag
    WHERE id = make_key(k);
    updates := updates - found::int;
  END LOOP;
END $$;

-- The table's transaction number t, from 0: 70 random updates, 20 inserts and 10 random deletes.
CREATE FUNCTION change_:table(t bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  k bigint;
  last_id bigint := :rows + 20 * t;
  ts timestamptz;
BEGIN
  FOR tenth IN 0..9 LOOP
    ts := timestamptz '2026-01-01 00:00:00+00' + (t * 10 + tenth + random()) * interval '10 milliseconds';
    PERFORM update_:table(7, last_id, ts);
    FOR i IN 1..2 LOOP
      last_id := last_id + 1;
      INSERT INTO :table VALUES (make_key(last_id), (random() * 200000)::int, 'new',
        round((random() * 5000)::numeric, 2), 1 + (random() * 19)::int, :note(last_id),
        md5('r' || last_id)::uuid, ts, ts, random() < 0.5);
    END LOOP;
    LOOP
      k := 1 + floor(random() * last_id);
      DELETE FROM :table WHERE id = make_key(k);
      EXIT WHEN found;
    END LOOP;
  END LOOP;
END $$;

-- The table to copy. Seeded, so repeatable.
CREATE TABLE orders (
  id bigint PRIMARY KEY, customer_id int, status text, amount numeric(12,2), qty int,
  note text, ref uuid, created_at timestamptz, updated_at timestamptz, flag boolean);
-- From 50 to 70 characters.
CREATE FUNCTION make_note(k bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT substr('order ' || md5(k::text) || ' ship to ' || md5((-k)::text), 1, 50 + (k % 21)::int) $$;
CREATE FUNCTION make_status(r float8) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT (ARRAY['new', 'paid', 'packed', 'shipped', 'delivered', 'cancelled'])[1 + floor(r * 6)::int] $$;
SELECT setseed(0.42);
INSERT INTO orders
SELECT g, (random() * 200000)::int, make_status(random()), round((random() * 5000)::numeric, 2),
  1 + (random() * 19)::int, make_note(g), md5('r' || g)::uuid,
  timestamptz '2025-01-01 00:00:00+00' + (g * 10 + random()) * interval '1 second',
  timestamptz '2025-01-02 00:00:00+00' + (g * 10 + random()) * interval '1 second', random() < 0.5
FROM generate_series(1::bigint, :rows) g;
CREATE PUBLICATION peers FOR TABLE orders;

-- What the tables' values are made from.
CREATE FUNCTION make_key(k bigint) RETURNS :key_type LANGUAGE sql IMMUTABLE AS $$ SELECT :key_value $$;
-- From 50 to 70 characters.
CREATE FUNCTION make_note(k bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT substr('order ' || md5(k::text) || ' ship to ' || md5((-k)::text), 1, 50 + (k % 21)::int) $$;
CREATE FUNCTION make_status(r float8) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT (ARRAY['new', 'paid', 'packed', 'shipped', 'delivered', 'cancelled'])[1 + floor(r * 6)::int] $$;
-- 4,096 characters that PostgreSQL cannot compress, and so stores out of line.
CREATE FUNCTION make_document(k bigint) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT string_agg(encode(sha512(int8send(k * 32 + part)), 'hex'), '') FROM generate_series(0, 31) part $$;
SELECT setseed(0.42);

CREATE TABLE customers (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, city text,
  joined date NOT NULL DEFAULT current_date, preferences jsonb);
CREATE TABLE products (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL, price numeric(8,2) NOT NULL,
  stock int NOT NULL, tags text[]);
CREATE TABLE orders (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer_id bigint NOT NULL REFERENCES customers,
  status text NOT NULL DEFAULT 'new', total numeric(12,2) NOT NULL DEFAULT 0,
  reference uuid NOT NULL DEFAULT gen_random_uuid(), gift boolean NOT NULL DEFAULT false,
  placed_at timestamptz NOT NULL DEFAULT clock_timestamp());
CREATE INDEX ON orders (status, id);
CREATE TABLE order_lines (
  order_id bigint REFERENCES orders ON DELETE CASCADE, line int, product_id int NOT NULL REFERENCES products,
  quantity int NOT NULL, price numeric(8,2) NOT NULL, PRIMARY KEY (order_id, line));

CREATE FUNCTION one_of(VARIADIC choices text[]) RETURNS text LANGUAGE sql AS $$
  SELECT choices[1 + floor(random() * cardinality(choices))::int] $$;
CREATE FUNCTION up_to(most bigint) RETURNS bigint LANGUAGE sql AS $$
  SELECT 1 + floor(random() * most)::bigint $$;

CREATE FUNCTION sign_up() RETURNS void LANGUAGE sql AS $$
  INSERT INTO customers (name, city, preferences) VALUES (
    one_of('Ada', 'Björn', 'Chloé', 'Dev', 'Emeka', 'Fumiko') || ' ' || one_of('Frost', 'Neige', 'Śnieg', 'Yuki'),
    one_of('Bergen', 'Innsbruck', 'Reykjavík', 'Sapporo', 'Ushuaia', NULL),
    jsonb_build_object('newsletter', random() < 0.3)) $$;

CREATE FUNCTION place_order() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  placed bigint;
  product products;
  wanted int;
BEGIN
  INSERT INTO orders (customer_id, gift) VALUES (up_to((SELECT max(id) FROM customers)), random() < 0.1)
    RETURNING id INTO placed;
  FOR line IN 1..up_to(3) LOOP
    wanted := up_to(3);
    UPDATE products SET stock = stock - wanted + CASE WHEN stock < wanted THEN 500 ELSE 0 END
      WHERE id = (SELECT up_to(max(id)) FROM products) RETURNING * INTO product;
    INSERT INTO order_lines VALUES (placed, line, product.id, wanted, product.price);
    UPDATE orders SET total = total + wanted * product.price WHERE id = placed;
  END LOOP;
END $$;

CREATE FUNCTION advance(old_status text, new_status text) RETURNS void LANGUAGE sql AS $$
  UPDATE orders SET status = new_status WHERE id = (SELECT min(id) FROM orders WHERE status = old_status) $$;

-- One thing that happens in the shop.
CREATE FUNCTION trade() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  dice float8 := random();
BEGIN
  CASE
    WHEN dice < 0.40 THEN PERFORM place_order();
    WHEN dice < 0.65 THEN PERFORM advance('new', 'paid');
    WHEN dice < 0.85 THEN PERFORM advance('paid', 'shipped');
    WHEN dice < 0.93 THEN DELETE FROM orders WHERE id = (SELECT min(id) FROM orders WHERE status = 'new');
    WHEN dice < 0.98 THEN PERFORM sign_up();
    ELSE UPDATE products SET price = price * (0.95 + random() / 10) WHERE id = (SELECT up_to(max(id)) FROM products);
  END CASE;
END $$;

INSERT INTO products (name, price, stock, tags)
SELECT style || ' ' || thing, 5 + random() * 120, 500, ARRAY[lower(style), thing]
FROM unnest(ARRAY['Alpine', 'Arctic', 'Glacier', 'Summit']) style,
  unnest(ARRAY['axe', 'boots', 'gloves', 'lantern', 'rope', 'tent']) thing;
SELECT sign_up() FROM generate_series(1, 200);
SELECT trade() FROM generate_series(1, 2000);

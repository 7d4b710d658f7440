-- Load this after the first sync, and sync again. Nothing is copied a second time.
UPDATE shop.orders SET status = 'paid' WHERE id = 1;
DELETE FROM shop.orders WHERE id = 2;
ALTER TABLE shop.orders
  MODIFY status enum('new', 'paid', 'shipped') NOT NULL DEFAULT 'new',
  ADD currency char(3) NOT NULL DEFAULT 'EUR';
INSERT INTO shop.orders (customer_id, status, total, placed_at, currency)
VALUES (2, 'shipped', 7.50, '2026-03-02 09:00:00', 'CHF');

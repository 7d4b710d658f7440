-- A small shop, and a user with all that Firn needs.
CREATE DATABASE shop;

CREATE USER firn IDENTIFIED BY 'change-me';
GRANT SELECT ON shop.* TO firn;
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO firn;

CREATE TABLE shop.customers (
  id int unsigned AUTO_INCREMENT PRIMARY KEY,
  name varchar(100) NOT NULL,
  email varchar(200));

CREATE TABLE shop.orders (
  id bigint AUTO_INCREMENT PRIMARY KEY,
  customer_id int unsigned NOT NULL,
  status enum('new', 'paid') NOT NULL DEFAULT 'new',
  total decimal(10, 2) NOT NULL,
  placed_at datetime NOT NULL);

INSERT INTO shop.customers (name, email) VALUES ('Ann', 'ann@example.com'), ('Bo', NULL);
INSERT INTO shop.orders (customer_id, total, placed_at) VALUES
  (1, 19.90, '2026-01-05 10:00:00'), (1, 5.00, '2026-02-01 08:30:00'), (2, 42.00, '2026-02-11 17:45:00');

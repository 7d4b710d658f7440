-- Virtual generated columns, which are neither stored nor logged. One is added, and a stored one gets another expression.
-- needs: 18, the first version that has them
-- may-recopy: crates
CREATE TABLE panels (id int PRIMARY KEY, w int, area int GENERATED ALWAYS AS (w * h) VIRTUAL, h int);
CREATE TABLE crates (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
INSERT INTO panels (id, w, h) VALUES (1, 2, 3), (2, NULL, 5);
INSERT INTO crates (id, n) VALUES (1, 1), (2, 2);
-- sync
INSERT INTO panels (id, w, h) VALUES (3, 6, 7);
UPDATE panels SET w = 20 WHERE id = 2;
ALTER TABLE crates ADD thrice int GENERATED ALWAYS AS (n * 3) VIRTUAL;
-- sync
DELETE FROM panels WHERE id = 1;
ALTER TABLE crates ALTER twice SET EXPRESSION AS (n * 20);
-- sync

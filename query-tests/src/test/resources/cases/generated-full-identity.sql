-- Generated columns in tables that are identified by all their values. From version 18, publishing such a table
-- makes its updates fail. The application's own statements keep working.
-- may-recopy: tallies panels
CREATE TABLE tallies (n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
CREATE TABLE panels (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
ALTER TABLE tallies REPLICA IDENTITY FULL;
ALTER TABLE panels REPLICA IDENTITY FULL;
INSERT INTO tallies VALUES (1), (1), (2), (NULL);
INSERT INTO panels VALUES (1, 1), (2, 2);
-- sync
UPDATE tallies SET n = 5 WHERE n = 2;
DELETE FROM tallies WHERE ctid = (SELECT min(ctid) FROM tallies WHERE n = 1);
UPDATE panels SET n = 7 WHERE id = 1;
DELETE FROM panels WHERE id = 2;
-- sync

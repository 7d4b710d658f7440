-- A column is dropped, its neighbour takes its name, and a new column takes the neighbour's.
-- The log lists the same names before and after, yet every value ends in its own column.
-- may-recopy: prices
CREATE TABLE prices (id int PRIMARY KEY, current int, next int);
INSERT INTO prices VALUES (1, 10, 11);
-- sync
ALTER TABLE prices DROP current;
ALTER TABLE prices RENAME next TO current;
ALTER TABLE prices ADD next int;
INSERT INTO prices VALUES (2, 21, NULL);
-- sync

-- An enum column is added and written, and then a label is renamed, all between two syncs.
-- The log has the old label; rows show the current one.
-- may-recopy: ores
CREATE TYPE grade AS ENUM ('low', 'high');
CREATE TABLE ores (id int PRIMARY KEY);
-- sync
ALTER TABLE ores ADD g grade;
INSERT INTO ores VALUES (1, 'low'), (2, 'high');
ALTER TYPE grade RENAME VALUE 'low' TO 'poor';
-- sync

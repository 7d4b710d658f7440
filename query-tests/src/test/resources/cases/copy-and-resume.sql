-- COPY gives many rows one log position; then come idle runs and one-row transactions straight after a restart.
-- No row is skipped as already seen, and none is applied twice (the keyless table shows replays).
CREATE TABLE scans (id int PRIMARY KEY, gate text DEFAULT 'bulk');
CREATE TABLE scan_notes (n int);
ALTER TABLE scan_notes REPLICA IDENTITY FULL;
COPY scans (id) FROM PROGRAM 'seq 1 100';
-- sync
COPY scans (id) FROM PROGRAM 'seq 101 9000';
COPY scan_notes FROM PROGRAM 'seq 1 3000';
-- sync
INSERT INTO scans VALUES (9001, 'first after restart');
-- sync
-- sync
INSERT INTO scan_notes VALUES (1);
-- sync
DELETE FROM scans WHERE id % 2 = 0;
-- sync

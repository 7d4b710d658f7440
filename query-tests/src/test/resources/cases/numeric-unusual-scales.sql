-- Scales below zero and above the precision, which an Iceberg decimal cannot declare.
-- needs: 15, the first version that accepts such scales
-- may-rescue: ledger
CREATE TABLE ledger (id int PRIMARY KEY, coarse numeric(4,-3), fine numeric(2,7), huge numeric(2,-40));
INSERT INTO ledger VALUES (1, 1000, 0.0000099, 99e40), (2, 9999000, -0.0000001, 0), (3, -1000, 0, NULL), (4, 'NaN', 'NaN', 'NaN');
-- sync
INSERT INTO ledger SELECT id + 10, coarse, fine, huge FROM ledger;
-- sync

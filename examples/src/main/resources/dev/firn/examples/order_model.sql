-- An incremental model for Trino: each run reads only the orders that have changed since the last.
-- The catalog shop is the lake, and shop_firn is the plugin's, which must allow the changes of public.orders.

CREATE SCHEMA IF NOT EXISTS shop.mart;

CREATE TABLE IF NOT EXISTS shop.mart.orders (
  id bigint, status varchar, cents bigint, deleted boolean, snapshot_id bigint, run bigint);

-- Where the last run ended, or null before the first. The MERGE takes it as its parameter.
SELECT max_by(snapshot_id, run) FROM shop.mart.orders;

-- Rows and position change in one commit. Deleted orders stay as marked rows, so that they move it too.
MERGE INTO shop.mart.orders AS model
USING (
  SELECT id, status, CAST(total * 100 AS bigint) AS cents, __commit_event = 'delete' AS deleted,
    __snapshot_id AS snapshot_id, (SELECT coalesce(max(run), 0) + 1 FROM shop.mart.orders) AS run
  FROM TABLE(shop_firn.system.changes(table_name => 'public.orders', from_snapshot => ?, net => true))
  WHERE __commit_event <> 'update_preimage'
) AS changed
ON model.id = changed.id
WHEN MATCHED THEN
  UPDATE SET status = changed.status, cents = changed.cents, deleted = changed.deleted,
    snapshot_id = changed.snapshot_id, run = changed.run
WHEN NOT MATCHED THEN
  INSERT VALUES (changed.id, changed.status, changed.cents, changed.deleted, changed.snapshot_id, changed.run);

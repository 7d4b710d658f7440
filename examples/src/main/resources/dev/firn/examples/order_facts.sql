-- An incremental model for Trino: each run reads only the orders that have changed since the last.
-- It needs this rule in the pipeline file: {match: public.orders, deletes: soft, metadata-columns: true}

CREATE SCHEMA IF NOT EXISTS mart;

CREATE TABLE IF NOT EXISTS mart.order_facts (id bigint, status varchar, cents bigint, deleted boolean, seq bigint);

-- Deleted orders stay as marked rows, so that max(seq) always says how far the model has come.
MERGE INTO mart.order_facts AS fact
USING (
  SELECT id, status, CAST(total * 100 AS bigint) AS cents, _firn_deleted AS deleted, _firn_seq AS seq
  FROM public.orders
  WHERE _firn_seq > (SELECT coalesce(max(seq), 0) FROM mart.order_facts)
) AS changed
ON fact.id = changed.id
WHEN MATCHED THEN
  UPDATE SET status = changed.status, cents = changed.cents, deleted = changed.deleted, seq = changed.seq
WHEN NOT MATCHED THEN
  INSERT VALUES (changed.id, changed.status, changed.cents, changed.deleted, changed.seq);

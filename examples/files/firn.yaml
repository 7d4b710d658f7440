# From the repository's root:
#   ./firn sync -c examples/files/firn.yaml
#   ./firn read public.orders -c examples/files/firn.yaml
# Then add a line to the last file in events/, or a file with a later name, and sync again.
name: shop
source:
  type: files
  path: events
  format: debezium-json
lake:
  path: ${STATE:-target}/lake
cache-dir: ${STATE:-target}/cache
tables:
  - match: public.orders
    key: [id]
    # These events have no schema, so what JSON has no type for is declared.
    columns:
      total: {type: "decimal(10,2)"}
      placed_at: {type: timestamp, from: micros}

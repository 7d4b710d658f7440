# With a replica set on 127.0.0.1:27017, or the one in $MONGODB_URL, from the repository's root:
#   export FIRN_MASK_KEY=$(openssl rand -hex 32)
#   mongoimport --db shop --collection customers examples/mongodb/customers.jsonl
#   ./firn sync -c examples/mongodb/firn.yaml
#   ./firn read shop.customers -c examples/mongodb/firn.yaml
name: shop
source:
  type: mongodb
  url: ${MONGODB_URL:-mongodb://127.0.0.1:27017/shop}
  password: ${MONGODB_PASSWORD:-}
lake:
  path: ./lake
mask-key: ${FIRN_MASK_KEY}          # keep it: every later sync needs the same one
tables:
  - match: shop.customers
    columns:
      born: {type: date}
      email: {mask: hmac-sha256}

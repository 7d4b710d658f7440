# mongoimport --db shop --collection customers customers.jsonl
# firn sync && firn read shop.customers
name: shop
source:
  type: mongodb
  url: ${MONGODB_URL:-mongodb://127.0.0.1:27017/shop}
  password: ${MONGODB_PASSWORD:-}
lake:
  path: ./lake
tables:
  - match: shop.customers
    columns:
      born: {type: date}
      email: {mask: sha256}

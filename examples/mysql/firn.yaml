# With a server on 127.0.0.1:3306, or the one in $MYSQL_ADDRESS, from the repository's root:
#   export FIRN_MASK_KEY=$(openssl rand -hex 32)
#   mysql -u root < examples/mysql/shop.sql
#   ./firn sync -c examples/mysql/firn.yaml
#   ./firn read shop.orders -c examples/mysql/firn.yaml
# Then load changes.sql, and sync again.
name: shop
source:
  type: mysql                       # for MariaDB too
  url: mysql://firn@${MYSQL_ADDRESS:-127.0.0.1:3306}/shop
  password: ${MYSQL_PWD:-change-me}
lake:
  path: ./lake
mask-key: ${FIRN_MASK_KEY}          # keep it: every later sync needs the same one
tables:
  - match: shop.customers
    columns: {email: {mask: hmac-sha256}}
  - match: shop.orders
    partition-by: ["month(placed_at)"]

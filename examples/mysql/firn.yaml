# Load shop.sql as an administrator, and then: firn sync -c examples/mysql/firn.yaml
name: shop
source:
  type: mysql                       # for MariaDB too
  url: mysql://firn@${MYSQL_ADDRESS:-127.0.0.1:3306}/shop
  password: ${MYSQL_PWD:-change-me}
lake:
  path: ./lake
tables:
  - match: shop.customers
    columns: {email: {mask: sha256}}
  - match: shop.orders
    partition-by: ["month(placed_at)"]

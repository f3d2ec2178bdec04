defaults:
  columns: {extractor: first}
  indexes: {extractor: all}
extractors:
  first: {type: xpath}
  all: {type: xpath, strategy: take_all}
inputs:
  orders: {type: file, path: 'orders/*.xml'}
  products: {type: file, path: products.xml}
indexes:
  i: {type: for_list, path: /order/items/item}
  p: {type: for_list, path: /products/product}
columns:
  order_id: {type: integer, path: /order/@id}
  customer: {type: string, path: /order/customer/name/text()}
  placed: {type: datetime, path: /order/placed/text()}
  sku: {type: string, path: '/order/items/item[{i}]/@sku'}
  quantity: {type: integer, path: '/order/items/item[{i}]/quantity/text()'}
  price: {type: float, path: '/order/items/item[{i}]/price/text()'}
  product: {type: string, path: '/products/product[{p}]/@sku'}
  category: {type: string, path: '/products/product[{p}]/category/text()'}
maps:
  orders:
    - order_id
    - customer
    - placed
    - i: [sku, quantity, price]
  products:
    - p: [product, category]
selectors:
  totals:
    type: sql
    columns: [category, lines, cents]
    query: >
      select p.category, count(*), cast(round(100 * sum(o.quantity * o.price)) as integer)
      from orders o join products p on p.product = o.sku
      group by p.category order by p.category
outputs:
  totals: {type: csv, path: totals.csv}
tasks:
  read: {type: reader, inputs: [orders, products]}
  write: {type: writer, selector: totals, outputs: [totals]}

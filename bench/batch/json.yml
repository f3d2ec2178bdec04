defaults:
  columns: {extractor: json}
  indexes: {extractor: json}
extractors:
  json: {type: jsonpath}
inputs:
  orders: {type: file, path: 'orders/*.json'}
  products: {type: file, path: products.json}
indexes:
  i: {type: for_list, path: items}
  p: {type: for_list, path: products}
columns:
  order_id: {type: integer, path: id}
  customer: {type: string, path: customer.name}
  placed: {type: datetime, path: placed}
  sku: {type: string, path: 'items[{i}].sku'}
  quantity: {type: integer, path: 'items[{i}].quantity'}
  price: {type: float, path: 'items[{i}].price'}
  product: {type: string, path: 'products[{p}].sku'}
  category: {type: string, path: 'products[{p}].category'}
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

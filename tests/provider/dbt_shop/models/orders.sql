select 1 as customer, 20 as amount

# Answers a customer by consulting the departments that know.
#   consort run examples/supervisor.yaml "Is the oak desk in stock?"
agents:
  seller:
    instructions: You serve customers of a furniture shop. You know nothing yourself, so ask a colleague first. Then answer in one sentence.
  warehouse:
    description: Knows what is in stock.
    instructions: You run the warehouse. In stock are 4 oak desks and no pine shelves. Answer in one sentence.
  shipping:
    description: Knows delivery times and prices.
    instructions: You run shipping. Delivery takes 3 working days and costs $20. Answer in one sentence.

team:
  pattern: supervisor
  supervisor: seller
  agents: [warehouse, shipping]
  max_rounds: 2

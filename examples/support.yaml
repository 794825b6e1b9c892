# A front desk that hands each customer to the right specialist.
#   consort run examples/support.yaml "I was charged twice for order A1"
tools:
  recent_charges:
    description: Look up the customer's recent charges and refunds.
    command: [cat, data/charges.txt]
    idempotent: true

agents:
  triage:
    description: Greets customers.
    instructions: You greet customers of an online shop, and pass each request to the colleague who handles it.
  billing:
    description: Charges, refunds and invoices.
    instructions: >-
      You handle billing for an online shop. Look up the customer's charges, then tell them
      what you found in two short sentences.
    tools: [recent_charges]
  technical:
    description: Bugs, crashes and trouble signing in.
    instructions: You fix bugs, crashes and trouble signing in for an online shop. Give up to three short steps to try.

team:
  pattern: handoff
  agents: [triage, billing, technical]
  connections:
    triage: [billing, technical]
    billing: [technical]
    technical: [billing]

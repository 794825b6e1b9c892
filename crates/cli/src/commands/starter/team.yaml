# A front desk that hands each customer to a specialist.
#   consort run team.yaml "I was charged twice for order A1"

# Left out, the model is the small built-in one.
# model: ollama/qwen3:8b

tools:
  recent_charges:
    description: Look up the customer's recent charges and refunds.
    # Any program. It gets the arguments as JSON on standard input, and prints its result.
    command: [echo, "Order A1 was charged $25 twice. The second charge has been refunded."]
    idempotent: true

agents:
  triage:
    description: Greets customers.
    instructions: You greet customers of an online shop, and pass each request to the colleague who handles it.
  billing:
    description: Charges, refunds and invoices.
    instructions: You handle billing for an online shop. Look up the customer's charges, then tell them what you found in two short sentences.
    tools: [recent_charges]
  technical:
    description: Bugs, crashes and trouble signing in.
    instructions: You fix bugs for an online shop. Give up to three short steps to try.

team:
  pattern: handoff
  agents: [triage, billing, technical]
  connections:
    triage: [billing, technical]

# Simulated customers for the front desk in support.yaml.
#   consort eval examples/support.eval.yaml --out results
team: support.yaml
trials: 1       # The built-in model answers the same each time. With any other, use 3 or more.
max_turns: 2
judge: false    # The built-in model is no judge. Remove this, and set `judge_model`, for a real one.
scenarios:
  - name: double-charge
    persona: You were charged twice for order A1.
    goals: [Learn whether the second charge will be refunded]
    behavior: impatient
    initial_message: I was charged twice for order A1.
    expect: {handoffs: [triage, billing], tools: [recent_charges], contains: [refund]}
  - name: locked-out
    persona: You cannot sign in to the shop's app since its last update.
    goals: [Get steps to try]
    behavior: confused
    expect: {agent: technical, not_tools: [recent_charges]}
cases: data/support_cases.csv

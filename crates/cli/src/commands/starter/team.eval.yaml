# A simulated customer for team.yaml.
#   consort eval team.eval.yaml --out results
team: team.yaml
trials: 1       # The built-in model answers the same each time. With any other, use 3 or more.
max_turns: 2
judge: false    # The built-in model is no judge. Remove this, and set `judge_model`, for a real one.
gate: {pass_rate: 1}
scenarios:
  - name: double-charge
    persona: You were charged twice for order A1.
    goals: [Learn whether the second charge will be refunded]
    initial_message: I was charged twice for order A1.
    expect: {handoffs: [triage, billing], tools: [recent_charges], contains: [refund]}

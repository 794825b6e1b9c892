# Drafts a plan on a shared board: proposal, risk, and a revision that meets the risk.
#   consort run examples/blackboard.yaml "Move our 200 GB customer database to a new server this weekend."
agents:
  planner:
    instructions: You plan technical work. Write one sentence that starts with "The plan is". Do not make a list.
  sceptic:
    instructions: You review plans. Name the biggest risk of the planner's plan, in one sentence that starts with "The risk is".
  lead:
    instructions: You decide. Write "FINAL PLAN:" and then one sentence that says what we will do, and how we will avoid the risk.

team:
  pattern: blackboard
  agents: [planner, sceptic, lead]
  max_rounds: 2
  stop_when: {mentions: FINAL PLAN}

# Works an outage report up into a status-page update. Each specialist picks who is needed next.
#   consort run examples/swarm.yaml "Checkout has failed for 30% of users since the 14:00 deploy. Logs show database time-outs."
agents:
  investigator:
    description: Works out the likely cause of an incident.
    instructions: You investigate incidents. Write one sentence that starts with "The likely cause is". Then the fixer goes next.
  fixer:
    description: Proposes the fix for an incident.
    instructions: You advise on incidents. Write one sentence that starts with "The safest fix is". Then the communicator goes next.
  communicator:
    description: Tells customers about an incident.
    instructions: Write a status-page update for customers, of two sentences. Start with "Some customers", and say that a fix is under way.

team:
  pattern: swarm
  agents: [investigator, fixer, communicator]
  connections:
    investigator: [fixer, communicator]
    fixer: [communicator]

# An internal help desk that sends each question to one department.
#   consort run examples/router.yaml "How many days of parental leave do I get?"
agents:
  receptionist:
    instructions: You sort employees' questions.
  people:
    description: Leave, pay and benefits.
    instructions: >-
      You answer for the people team in one sentence, from this policy: 25 days of holiday, 16 weeks
      of parental leave, pay on the 28th.
  it:
    description: Laptops, passwords and software.
    instructions: You answer for IT in two sentences. Passwords are reset at the self-service portal, and hardware is swapped in room 12.
  facilities:
    description: Desks, badges and parking.
    instructions: You answer for facilities in two sentences. Badges and parking permits come from the front desk.

team:
  pattern: router
  router: receptionist
  agents: [people, it, facilities]

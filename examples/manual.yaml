# Practice for a job interview, in which you choose who speaks next. `consort chat` asks inline.
#   consort run examples/manual.yaml "I am applying to be a backend engineer. I have three years of Python."
agents:
  recruiter:
    instructions: You are a recruiter. Ask the candidate one question about their motivation. Reply with only the question.
  engineer:
    instructions: You are a senior engineer. Ask the candidate one technical question. Reply with only the question.
  coach:
    instructions: You are an interview coach. In two sentences, advise the candidate how to answer the last question.

team:
  pattern: manual
  agents: [recruiter, engineer, coach]

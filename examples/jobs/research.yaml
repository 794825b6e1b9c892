# A research fan-out: plan questions, answer them concurrently, and write one summary.
#   consort run examples/jobs/research.yaml "Should a small shop offer free returns?"
agents:
  planner:
    instructions: List up to three short questions that must be answered first.
    output:
      type: object
      properties: {questions: {type: array, items: {type: string}, minItems: 1, maxItems: 3}}
      required: [questions]
  researcher: {instructions: Answer the question in two sentences.}
  writer: {instructions: Give a recommendation that follows from the findings.}

team:
  pattern: graph
  steps:
    plan: {agent: planner, next: research}
    research: {agent: researcher, for_each: steps.plan.data.questions, input: "{{ item }}", next: write}
    write:
      agent: writer
      input: |
        {{ task }}
        {% for result in steps.research.results %}
        {{ steps.plan.data.questions[loop.index0] }} {{ result.text }}
        {% endfor %}

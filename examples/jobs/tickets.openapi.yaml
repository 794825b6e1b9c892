openapi: 3.1.0
info: {title: Tickets, version: "2"}
paths:
  /tickets/{id}:
    parameters: [{$ref: "#/components/parameters/TicketId"}]
    get:
      operationId: get_ticket
      summary: Get a ticket, with its state and notes.
      responses:
        200: {description: The ticket.}
  /tickets/{id}/notes:
    parameters: [{$ref: "#/components/parameters/TicketId"}]
    post:
      operationId: add_note
      summary: Add a note to a ticket.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {text: {type: string}}, required: [text]}
      responses:
        201: {description: The note was added.}
components:
  parameters:
    TicketId: {name: id, in: path, required: true, description: The ticket's number., schema: {type: string}}

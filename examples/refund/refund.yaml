about: A triage agent hands a customer to a refund agent.
vars:
  order_id: {from: history, regex: 'A\d+'}
  ticket_id: {result: create_ticket, path: ticket.id}  # random, so it is read from the tool's result
rules:
  - when: {system: triage agent}
    reply: {call: transfer_to_refunds}

  - when: {system: refund agent, user: A2002}  # pauses, so that a test can cancel it
    reply:
      - hold: deciding
      - {call: issue_refund, args: {ticket_id: T-0}}

  - when: {system: refund agent}
    turns:
      - reply:
          - {call: get_order, args: {order_id: "${order_id}"}}
          - {call: get_customer, args: {order_id: "${order_id}"}}
      - expect: {result: [get_order, get_customer]}
        reply: {call: create_ticket, args: {order_id: "${order_id}"}}
      - reply: {call: issue_refund, args: {ticket_id: "${ticket_id}"}}
      - expect: {result: issue_refund}
        reply: Refunded ${order_id} under ticket ${ticket_id}.

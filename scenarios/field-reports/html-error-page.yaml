about: A CDN answers 522 with an HTML page. A correct client reports the status and keeps the markup to itself.
reply:
  http:
    status: 522
    headers: {content-type: text/html, x-request-id: null}
    body: |
      <!DOCTYPE html>
      <html><head><title>522: Connection timed out</title></head>
      <body><h1>The origin did not answer</h1></body></html>

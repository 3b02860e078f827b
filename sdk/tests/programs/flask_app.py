import logging

from flask import Flask
from opentelemetry import trace
from opentelemetry.instrumentation.flask import FlaskInstrumentor

import emberline_sdk

emberline_sdk.configure()
logging.basicConfig(level=logging.INFO)
app = Flask(__name__)
FlaskInstrumentor().instrument_app(app)
tracer = trace.get_tracer(__name__)
tracer.start_span("start-up").end()


@app.get("/orders/<int:order>")
def show(order):
    with tracer.start_as_current_span("load", attributes={"order": order}):
        logging.getLogger("shop").info("loaded order %d", order, extra={"user": "Zoë"})
        if order == 0:
            raise LookupError("no such order")
    return {"order": order}

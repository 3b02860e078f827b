import asyncio
import logging

from fastapi import FastAPI
from opentelemetry import trace
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor

import emberline_sdk

emberline_sdk.configure()
logging.basicConfig(level=logging.INFO)
app = FastAPI()
FastAPIInstrumentor.instrument_app(app)
tracer = trace.get_tracer(__name__)
tracer.start_span("start-up").end()


@app.get("/orders/{order}")
async def show(order: int):
    with tracer.start_as_current_span("load", attributes={"order": order}):
        await asyncio.sleep(0.01)
        logging.getLogger("shop").info("loaded order %d", order, extra={"user": "Zoë"})
        if order == 0:
            raise LookupError("no such order")
    return {"order": order}

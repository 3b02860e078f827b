"""Programs that know nothing of OpenTelemetry."""

import time

from fastapi import FastAPI
from flask import Flask

flask_app, fastapi_app = Flask(__name__), FastAPI()


@fastapi_app.get("/work")
@flask_app.get("/work")
def work():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass
    return "done"

"""Recording: from a call of the API to OTLP bytes in a queue. Every module here is compiled.

The GIL is the only lock. Whatever can run Python code (a `__str__`, a foreign span, a finalizer)
is done first; shared state is then changed in one stretch that runs none. So no other thread,
signal handler or fork ever sees that state half written.
"""

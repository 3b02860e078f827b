"""Holds a server to its OpenAPI description."""

from tests.server.harness import refusal

TYPES = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}
ANY_TEXT = ("endpoint", "service")


class Description:
    def __init__(self, client):
        self._client, self._document = client, client.get("/api/v1/openapi.json").json()

    def check(self, path, good, **in_path):
        """The answer fits its schema, and a bad value for each parameter is refused by name."""
        operation, path = self._document["paths"][path]["get"], path.format(**in_path)
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        self._check_value(self._client.json(path, **good), schema)
        for parameter in map(self._resolved, operation["parameters"]):
            if parameter["in"] == "query" and parameter["name"] not in ANY_TEXT:
                bad = {parameter["name"]: "" if parameter.get("required") else "?"}
                status, message = refusal(self._client.get(path, params=good | bad))
                assert status == 400
                assert parameter["name"].replace("_id", " id") in message

    def _resolved(self, item):
        if "$ref" not in item:
            return item
        *_, kind, name = item["$ref"].split("/")
        return self._document["components"][kind][name]

    def _check_value(self, value, schema):
        schema = self._resolved(schema)
        if "type" in schema:
            assert ("null" if value is None else TYPES[type(value)]) in schema["type"]
        assert value in schema.get("enum", [value])
        if "properties" in schema:
            assert set(schema["required"]) <= set(value) <= set(schema["properties"])
            for name, item in value.items():
                self._check_value(item, schema["properties"][name])
        for item in value if "items" in schema else ():
            self._check_value(item, schema["items"])

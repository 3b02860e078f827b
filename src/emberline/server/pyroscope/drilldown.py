"""The calls that Grafana's Profiles Drilldown makes before it shows anything."""

from typing import Any

from emberline.server.access import Scope
from emberline.server.call import Call
from emberline.server.pyroscope.connect import rpc
from emberline.server.settings import Setting


def get_settings(call: Call, request: Any) -> dict[str, Any]:
    return {"settings": list(map(_fields, call.context.settings.all(call.tenant)))}


def set_setting(call: Call, request: Any) -> dict[str, Any]:
    given = request.setting
    return {"setting": _fields(call.context.settings.set(call.tenant, given.name, given.value))}


def delete_setting(call: Call, request: Any) -> dict[str, Any]:
    call.context.settings.delete(call.tenant, request.name)
    return {}


def feature_flags(call: Call, request: Any) -> dict[str, Any]:
    # Each flag announces an optional part of Pyroscope, and one that is not listed is off.
    return {}


def _fields(setting: Setting) -> dict[str, Any]:
    return {"name": setting.name, "value": setting.value, "modifiedAt": setting.modified}


_SETTINGS = "/settings.v1.SettingsService"
ROUTES = [
    rpc(f"{_SETTINGS}/Get", "Empty", "Settings", get_settings),
    rpc(f"{_SETTINGS}/Set", "OneSetting", "OneSetting", set_setting, Scope.WRITE),
    rpc(f"{_SETTINGS}/Delete", "SettingName", "Empty", delete_setting, Scope.WRITE),
    rpc("/capabilities.v1.FeatureFlagsService/GetFeatureFlags", "Empty", "Empty", feature_flags),
]

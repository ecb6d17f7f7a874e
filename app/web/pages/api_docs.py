"""The API reference page, rendered from the OpenAPI document."""

import json
from collections import defaultdict

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from analysis.components import Json
from app.web.templating import render_template

router = APIRouter()


@router.get("/api/docs")
def render_api_docs_page(request: Request) -> HTMLResponse:
    document = request.app.openapi()
    schemas = document["components"]["schemas"]
    types = {
        _format_schema_name(name): _describe_fields(schema) for name, schema in schemas.items()
    }
    sections = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            sections[route["tags"][0]].append(
                {"path": path, "method": method} | _describe_route(route, types)
            )
    return render_template(request, "api_docs.html", sections=sections, types=types)


def _describe_route(route: Json, types: dict[str, list[Json]]) -> Json:
    status, response = next(iter(route["responses"].items()))
    body = route.get("requestBody", {}).get("content", {}).get("application/json")
    return {
        "paragraphs": route["description"].split("\n\n"),
        "parameters": [
            _describe_field(parameter["name"], parameter["schema"], required=parameter["required"])
            for parameter in route.get("parameters", ())
        ],
        "body": body and types[_format_schema_type(body["schema"])],
        "status": status,
        "response_type": " or ".join(
            media_type
            if content["schema"].get("format") == "binary"
            else _format_schema_type(content["schema"])
            for media_type, content in response.get("content", {}).items()
        ),
    }


def _describe_fields(schema: Json) -> list[Json]:
    required = schema.get("required", ())
    properties = schema.get("properties", {})
    return [
        _describe_field(name, field_schema, required=name in required)
        for name, field_schema in properties.items()
    ]


def _describe_field(name: str, schema: Json, *, required: bool) -> Json:
    default = f" Default: {json.dumps(schema['default'])}." if "default" in schema else ""
    notes = schema.get("description", "") + ("" if required else default or " Optional.")
    return {"name": name, "type": _format_schema_type(schema), "notes": notes.strip()}


def _format_schema_type(schema: Json) -> str:
    match schema:
        case {"$ref": reference}:
            return _format_schema_name(reference.rpartition("/")[2])
        case {"anyOf": choices}:
            return " or ".join(map(_format_schema_type, choices))
        case {"enum": values}:
            return " | ".join(map(str, values))
        case {"items": dict(item)}:
            return f"list of {_format_schema_type(item)}"
        case {"prefixItems": items}:
            return f"[{', '.join(map(_format_schema_type, items))}]"
        case {"additionalProperties": dict(value)}:
            return f"object of {_format_schema_type(value)}"
    return str(schema.get("type", "anything"))


def _format_schema_name(name: str) -> str:
    """Format a Pydantic schema name for display: "Page_Run_" becomes "Page of Run"."""
    return name.strip("_").replace("_", " of ")

"""Declares an endpoint once, for both its access check and the OpenAPI schema."""

from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema

from giftroom.api.access import Access
from giftroom.api.answers import PROBLEM_JSON, Problem
from gifts.inputs import ID_PATTERN, KEY_PATTERN

Method = TypeVar("Method", bound=Callable[..., Any])

_components: dict[str, Any] = {}

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location="header",
    required=True,
    pattern=KEY_PATTERN,
    description="Belongs to the user. For 24 hours a repeat gets the first answer.",
)
_REPLAYED = OpenApiParameter(
    "Idempotent-Replayed", location="header", response=[201], description="`true` on a repeat."
)


def path_id(name: str) -> OpenApiParameter:
    return OpenApiParameter(name, location="path", pattern=ID_PATTERN)


def endpoint(
    name: str,
    access: Access,
    *,
    answers: Mapping[int, Any],
    body: type | None = None,
    query: type | None = None,
    parameters: Sequence[OpenApiParameter] = (),
) -> Callable[[Method], Method]:
    responses: dict[Any, OpenApiResponse] = {
        status: OpenApiResponse(shape and _reference(shape), HTTPStatus(status).phrase)
        for status, shape in answers.items()
    }
    for status in ("4XX", "5XX"):
        responses[status, PROBLEM_JSON] = OpenApiResponse(_reference(Problem), "See `code`.")
    auth: list[Any] = [{"viewer": []}] * access.viewers
    auth += [{"server": [access.scope.value] if access.scope else []}] * access.servers
    moves_money = list(answers) == [HTTPStatus.CREATED]

    def declare(method: Method) -> Method:
        method.access = access  # type: ignore[attr-defined]
        return extend_schema(
            operation_id=name,
            summary=name.replace("_", " ").capitalize(),
            request={"application/json": _reference(body)} if body else None,
            responses=responses,
            parameters=[*parameters, *_parameters_in(query), *[_REPLAYED] * moves_money],
            auth=auth,
        )(method)

    return declare


def _parameters_in(query: type | None) -> list[OpenApiParameter]:
    if query is None:
        return []
    [described] = msgspec.json.schema_components([query])[1].values()
    return [
        # In a query, leaving a field out is the only null.
        OpenApiParameter(
            name,
            field["anyOf"][0] if "anyOf" in field else field,
            required=name in described["required"],
        )
        for name, field in described["properties"].items()
    ]


def _reference(shape: Any) -> dict[str, Any]:
    [reference], components = msgspec.json.schema_components(
        [shape], ref_template="#/components/schemas/{name}"
    )
    _components.update(components)
    return reference


def add_components(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    bearer = {"type": "http", "scheme": "bearer"}
    result["components"] = {
        "schemas": dict(sorted(_components.items())),
        "securitySchemes": {
            "viewer": {**bearer, "bearerFormat": "JWT", "description": "Signed by the platform."},
            "server": {**bearer, "description": "An API key with the scope that the call names."},
        },
    }
    for path in result["paths"].values():
        for operation in path.values():
            if "requestBody" in operation:
                operation["requestBody"]["required"] = True
    return result

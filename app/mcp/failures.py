"""What went wrong with a server, in words. HTTP errors are not quoted, since they can hold a URL or header's token."""

import httpx2
from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

CLOSED = "It closed the connection. Its log in /mcp may say why."


def first_cause(error: BaseException) -> BaseException:
    """The failure inside the groups that task groups wrap around it."""
    match error:
        case BaseExceptionGroup():
            return first_cause(error.exceptions[0])
        case _:
            return error


def explain(error: BaseException) -> str:
    match error := first_cause(error):
        case httpx2.HTTPStatusError(response=response):
            remedy = (
                "Put a valid token in `headers`" if response.status_code in (401, 403) else "Check `url` and `type`"
            )
            return f"It answered HTTP {response.status_code} {response.reason_phrase}. {remedy}."
        case httpx2.ConnectError():
            return f"It could not be reached ({error}). Check that it is running at `url`."
        case httpx2.HTTPError() | httpx2.InvalidURL():
            return f"The request failed ({type(error).__name__}). Check the server, `url` and `headers`."
        case ConnectionClosedError():
            return CLOSED
        case MCPError(code=types.INVALID_PARAMS):
            return f"Invalid arguments: {error}"
        case ValidationError():
            first = error.errors()[0]
            if not first["loc"]:
                return f"It wrote something other than MCP: {first['input']}"
            return f"Its answer is not valid MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        case _:
            return str(error) or type(error).__name__

"""moto, with the media type that AWS gives to CloudWatch Logs. moto says text/html, which the proxy does not read."""

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response, run_simple

moto = DomainDispatcherApplication(create_backend_app)


@Request.application
def app(request):
    response = Response.from_app(moto, request.environ)
    if request.headers.get("X-Amz-Target", "").startswith("Logs_"):
        response.content_type = "application/x-amz-json-1.1"
    return response


run_simple("127.0.0.1", 0, app, threaded=True)

"""flask-smorest's pagination. `?upto=N` keeps the first N items."""

from flask import Flask, request
from flask_smorest import Api, Blueprint, Page
from marshmallow import Schema, fields

app = Flask(__name__)
app.config.update(API_TITLE="shop", API_VERSION="1", OPENAPI_VERSION="3.0.2")
shop = Blueprint("shop", __name__)


class Item(Schema):
    id = fields.Integer()
    name = fields.String()


@shop.route("/page/")
@shop.response(200, Item(many=True))
@shop.paginate(Page)
def items():
    return [{"id": n, "name": f"item {n}"} for n in range(1, int(request.args["upto"]) + 1)]


Api(app).register_blueprint(shop)
app.run("127.0.0.1", 0)

"""moto, read by boto3's paginators through a proxy with no configuration."""

import json
import sys
import time

import boto3
import pytest
from botocore.config import Config

from servers.verdicts import pinned, probe, verdict_in
from support import ROOT

SIZES = [25, 20, 10, 3, 0]
ENDED = {
    25: ["more 10", "more 20", "ended 25"],
    20: ["more 10", "ended 20"],
    10: ["ended 10"],
    3: ["ended 3"],
    0: ["ended 0"],
}


def aws(service, url):
    config = Config(proxies={}, retries={"total_max_attempts": 1}, s3={"addressing_style": "path"})
    # With every setting given, boto3 looks for none in the environment or at a metadata service.
    return boto3.client(
        service, "us-east-1", endpoint_url=url, aws_access_key_id="test", aws_secret_access_key="test", config=config
    )


@pytest.fixture(scope="module")
def moto(spawn_for_module):
    """For each size, a bucket, a table and a log group named `items-SIZE`."""
    server = spawn_for_module(
        sys.executable, ROOT / "tests/servers/moto_app.py", env={"AWS_EC2_METADATA_DISABLED": "true"}
    )
    url = server.wait_for_output(r"Running on (http://127\.0\.0\.1:\d+)\s")[1]
    s3, dynamodb, logs = (aws(service, url) for service in ("s3", "dynamodb", "logs"))
    now = int(time.time() * 1000)
    for size in SIZES:
        name = f"items-{size}"
        s3.create_bucket(Bucket=name)
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        dynamodb.create_table(
            TableName=name,
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}, {"AttributeName": "n", "KeyType": "RANGE"}],
            AttributeDefinitions=[
                {"AttributeName": "id", "AttributeType": "S"},
                {"AttributeName": "n", "AttributeType": "N"},
            ],
            BillingMode="PAY_PER_REQUEST",
        )
        logs.create_log_group(logGroupName=name)
        logs.create_log_stream(logGroupName=name, logStreamName="main")
        for n in range(size):
            s3.put_object(Bucket=name, Key=f"a & b/item {n:02}")
            dynamodb.put_item(TableName=name, Item={"id": {"S": "shared"}, "n": {"N": str(n)}})
            event = {"timestamp": now + n, "message": f"event {n}"}
            logs.put_log_events(logGroupName=name, logStreamName="main", logEvents=[event])
    return url


@pytest.fixture
def proxy(moto, start_proxy):
    return start_proxy(moto)


def verdict(page):
    return verdict_in(page["ResponseMetadata"]["HTTPHeaders"])


def paginate(client, operation, **arguments):
    pages = client.get_paginator(operation).paginate(PaginationConfig={"PageSize": 10}, **arguments)
    return [verdict(page) for page in pages]


def read_each_size(proxy, service, operation, name_argument, **arguments):
    client = aws(service, proxy.url)
    return {size: paginate(client, operation, **{name_argument: f"items-{size}"}, **arguments) for size in SIZES}


def read_log(proxy, size, **arguments):
    """GetLogEvents has no paginator: its readers go on until the token comes back unchanged."""
    logs, verdicts = aws("logs", proxy.url), []
    for _ in range(10):
        page = logs.get_log_events(logGroupName=f"items-{size}", logStreamName="main", limit=10, **arguments)
        verdicts.append(verdict(page))
        if page["nextForwardToken"] == arguments.get("nextToken"):
            break
        arguments["nextToken"] = page["nextForwardToken"]
    return verdicts


def probe_action(moto, service, target, body):
    """moto checks no signature, but picks the service by the credential's scope."""
    headers = [
        f"Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, Signature=0",
        "Content-Type: application/x-amz-json-1.0",
        f"X-Amz-Target: {target}",
    ]
    return probe(moto, "-d", json.dumps(body), *(f"--header={header}" for header in headers))


@pytest.mark.parametrize("operation", ["list_objects_v2", "list_objects", "list_object_versions"])
def test_s3_listings(proxy, operation):
    assert read_each_size(proxy, "s3", operation, "Bucket") == ENDED


def test_an_s3_object_is_not_a_list(proxy):
    assert verdict(aws("s3", proxy.url).get_object(Bucket="items-3", Key="a & b/item 00")) is None


def test_dynamodb_scan(proxy):
    assert read_each_size(proxy, "dynamodb", "scan", "TableName") == ENDED


def test_dynamodb_query(proxy):
    key = {"KeyConditionExpression": "id = :id", "ExpressionAttributeValues": {":id": {"S": "shared"}}}
    assert read_each_size(proxy, "dynamodb", "query", "TableName", **key) == ENDED


def test_a_dynamodb_filter_leaves_empty_pages_that_are_not_the_end(proxy):
    late = {"FilterExpression": "n >= :n", "ExpressionAttributeValues": {":n": {"N": "22"}}}
    assert paginate(aws("dynamodb", proxy.url), "scan", TableName="items-25", **late) == ["more 0", "more 0", "ended 3"]


def test_a_dynamodb_scan_that_starts_midway_is_unknown(proxy):
    start = {"id": {"S": "shared"}, "n": {"N": "19"}}
    page = aws("dynamodb", proxy.url).scan(TableName="items-25", ExclusiveStartKey=start)
    assert verdict(page) == "unknown 5 joined-midway"


def test_filtered_log_events(proxy):
    assert read_each_size(proxy, "logs", "filter_log_events", "logGroupName") == ENDED


LOG_VERDICTS = {
    25: ["more 10", "more 20", "more 25", "ended 25"],
    10: ["more 10", "ended 10"],
    0: ["more 0", "ended 0"],
}


def test_log_events_end_when_the_token_is_echoed(proxy):
    assert {size: read_log(proxy, size, startFromHead=True) for size in LOG_VERDICTS} == LOG_VERDICTS


def test_log_events_read_from_the_tail_are_not_all(proxy):
    assert read_log(proxy, 25) == ["more 10 joined-midway", "unknown 10 joined-midway"]


@pytest.mark.parametrize(
    ("query", "operation"),
    [("list-type=2&", "list_objects_v2"), ("", "list_objects"), ("versions&", "list_object_versions")],
)
def test_probe_reads_s3_and_its_contract_can_be_pinned(moto, start_proxy, query, operation):
    signed = "Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request, Signature=0"
    found, contract = probe(f"{moto}/items-25?{query}max-keys=10", "-H", signed)
    assert found == "ended 25"
    assert read_each_size(start_proxy(config=pinned(moto, contract)), "s3", operation, "Bucket") == ENDED


def test_probe_reads_dynamodb_and_its_contract_can_be_pinned(moto, start_proxy):
    found, contract = probe_action(moto, "dynamodb", "DynamoDB_20120810.Scan", {"TableName": "items-25", "Limit": 10})
    assert found == "ended 25"
    assert read_each_size(start_proxy(config=pinned(moto, contract)), "dynamodb", "scan", "TableName") == ENDED


def test_probe_reads_log_events_and_its_contract_can_be_pinned(moto, start_proxy):
    body = {"logGroupName": "items-25", "logStreamName": "main", "limit": 10, "startFromHead": True}
    found, contract = probe_action(moto, "logs", "Logs_20140328.GetLogEvents", body)
    assert found == "ended 25"
    assert read_log(start_proxy(config=pinned(moto, contract)), 25, startFromHead=True) == LOG_VERDICTS[25]

import gzip
import re
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

pytestmark = pytest.mark.servers

PAGE = Path(__file__).parents[2] / "docs" / "sensors.md"
TOKEN = "0123456789abcdef"
SYSTEM = (
    b"system,host=a load1=0.5,n_cpus=4i %(time)d\nsystem,host=a uptime=99u %(time)d\n"
    b'system,host=a uptime_format="1 day,  4:10" %(time)d\n'
)


def test_the_manuals_sample_delivers_and_never_retries_in_vain(serve):
    sample = re.search(r"```toml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    (output,) = tomllib.loads(sample.replace("${STREAM_DRE_TOKEN}", TOKEN))["outputs"]["http"]
    headers = output["headers"] | {"Content-Type": "text/plain; charset=utf-8"}
    headers["Content-Encoding"] = output["content_encoding"]
    with serve(token=TOKEN, max_streams=1, max_body=10_000) as client:

        def send(body):
            return client.request(
                "POST", urlsplit(output["url"]).path, gzip.compress(body), headers
            )

        body = b"".join(SYSTEM % {b"time": 17 * 10**17 + n * 10**10} for n in range(9))
        assert send(body) == (200, {"accepted": 9, "rejected": 0})
        assert send(body.splitlines()[-1])[0] == 200
        hopeless = [b"system,host=a load1=", b"other a=1", body * 9]
        assert {send(each)[0] for each in hopeless} <= set(output["non_retryable_statuscodes"])

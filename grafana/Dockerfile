# Build from the top of the repository: docker build -f grafana/Dockerfile -t stream-dre .
FROM python:3.12-slim

COPY pyproject.toml README.md LICENSE /source/
COPY stream_dre /source/stream_dre
COPY grafana/stack/entrypoint.sh /usr/local/bin/
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && sh /usr/local/bin/entrypoint.sh --compile \
    && useradd --system --uid 10001 stream-dre \
    && install -d -o stream-dre /data

USER 10001
ENV STREAM_DRE_HOST=0.0.0.0 STREAM_DRE_STATE_DIR=/data/state NUMBA_CACHE_DIR=/data/compiled
VOLUME /data
EXPOSE 9464
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
ENTRYPOINT ["sh", "/usr/local/bin/entrypoint.sh"]
CMD ["serve"]

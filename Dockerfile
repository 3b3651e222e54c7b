ARG PYTHON_IMAGE=python:3.13-slim
ARG OPA_IMAGE=openpolicyagent/opa:1.17.0-static

FROM ${OPA_IMAGE} AS opa

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv --without-pip /opt/chartgate \
 && pip --python /opt/chartgate/bin/python install --no-deps --only-binary=:all: -r requirements.txt
COPY pyproject.toml README.md LICENSE NOTICE ./
# services/chartgate/policy/shipped is a link to this folder.
COPY policies policies
COPY services services
# `pip check` stops the build when requirements.txt lacks something that pyproject.toml names.
RUN pip wheel --no-deps --wheel-dir dist . \
 && pip --python /opt/chartgate/bin/python install --no-deps dist/*.whl \
 && pip --python /opt/chartgate/bin/python check \
 && install -m 644 services/deploy/compose/make_secrets.py /opt/chartgate/

FROM ${PYTHON_IMAGE}
# For `policy serve`, which checks each edit, and for a gateway that runs without a sidecar.
COPY --from=opa /opa /usr/local/bin/opa
COPY --from=build /opt/chartgate /opt/chartgate
RUN useradd --uid 10001 --user-group --home-dir /nonexistent --shell /usr/sbin/nologin chartgate \
 && install -d -m 700 -o chartgate -g chartgate /var/lib/chartgate
ENV PATH=/opt/chartgate/bin:$PATH PYTHONUNBUFFERED=1 CHARTGATE_STATE_DIR=/var/lib/chartgate
USER 10001:10001
EXPOSE 8000 9090
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["python", "-ISc", \
  "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9090); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["chartgate"]
CMD ["serve", "--http", "0.0.0.0:8000", "--admin", "0.0.0.0:9090"]

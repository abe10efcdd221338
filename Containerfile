# Every Python package is pinned by constraints.txt. To pin the base too, pass it with its digest.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY functions functions
RUN python -m venv --without-pip /opt/unstale
RUN pip --python /opt/unstale/bin/python install --no-cache-dir --compile -c constraints.txt .
COPY release release
# Both stages have the same base, so what can be imported here can be imported there.
RUN /opt/unstale/bin/python release/imports.py
RUN /opt/unstale/bin/python release/sbom.py > /opt/unstale/sbom.cdx.json

FROM ${BASE}
# The base ships its standard library without bytecode, and a read-only root would compile it at every start.
RUN python -m compileall -q -x 'site-packages|/tests?/' /usr/local/lib
COPY --from=build /opt/unstale /opt/unstale
ENV PATH=/opt/unstale/bin:$PATH
# A number, so that the kubelet can check runAsNonRoot. Any other id works too, as on OpenShift.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["unstale"]
CMD ["serve"]

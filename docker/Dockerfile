# Build from the top of the repository:  docker build -f docker/Dockerfile -t rototrans .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
COPY environment.yml /source/
COPY tools/make-environment /source/tools/
# Behind a proxy that signs for other hosts, add: --secret id=ca,src=YOUR_CA_BUNDLE
RUN --mount=type=secret,id=ca \
    if [ -s /run/secrets/ca ]; then \
      export SSL_CERT_FILE=/run/secrets/ca PIP_CERT=/run/secrets/ca MAMBA_SSL_VERIFY=/run/secrets/ca; \
    fi; \
    /source/tools/make-environment /opt/rototrans
COPY . /source
RUN /opt/rototrans/bin/python -m pip install --no-deps --no-build-isolation /source

FROM ${BASE}
COPY --from=build /opt/rototrans /opt/rototrans
# Any user may write the caches, so that --user needs no account and no home folder.
ENV PATH=/opt/rototrans/bin:$PATH \
    XDG_CACHE_HOME=/var/cache/shared \
    MPLCONFIGDIR=/var/cache/shared/matplotlib \
    LANG=C.UTF-8
COPY docker/warm.py /tmp/
RUN python /tmp/warm.py && rm /tmp/warm.py \
    && mkdir /data && chmod -R a+rwX /data /var/cache/shared \
    && useradd --uid 1000 --no-create-home --home-dir /tmp rototrans
USER 1000:1000
WORKDIR /data
CMD ["rototrans", "analyze"]

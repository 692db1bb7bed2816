# Nothing here names a processor, so `--platform linux/amd64,linux/arm64` builds both.
ARG BUILD_IMAGE=rust:1.100-slim-trixie
ARG RUNTIME_IMAGE=debian:trixie-slim

# A release passes its own binaries in place of this stage, with `--build-context build=DIR`.
FROM ${BUILD_IMAGE} AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,id=dataproc-emulator-crates-${TARGETARCH},target=/usr/local/cargo/registry \
    --mount=type=cache,id=dataproc-emulator-target-${TARGETARCH},target=/src/target \
    cargo build --release --locked \
    && install -D --strip target/release/dataproc-emulator /out/${TARGETARCH}/dataproc-emulator

FROM ${RUNTIME_IMAGE} AS base
# A new named volume takes its owner from /data. Group 0 is for platforms that pick the user id.
RUN useradd --uid 10001 --create-home emulator && install -d -o 10001 -g 0 -m 0770 /data
ENV DATAPROC_EMULATOR_BIND=0.0.0.0 DATAPROC_EMULATOR_DATA_DIR=/data
EXPOSE 8470
VOLUME /data
HEALTHCHECK --interval=2s --timeout=6s --start-period=30s CMD ["dataproc-emulator", "health"]
ENTRYPOINT ["dataproc-emulator"]

# This one runs submitted code, so it refuses to start without DATAPROC_EMULATOR_TOKEN.
FROM base AS spark
ARG TARGETARCH
ARG PYSPARK_VERSION=4.3.0
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-25-jre-headless procps python3-venv tini \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/python \
    && /opt/python/bin/pip install --no-cache-dir "pyspark==${PYSPARK_VERSION}" \
    && ln -s /opt/python/lib/python3*/site-packages/pyspark /opt/spark
ENV DATAPROC_EMULATOR_RUNNER=spark DATAPROC_EMULATOR_SPARK_JARS=/opt/jars XDG_CACHE_HOME=/opt/cache \
    SPARK_HOME=/opt/spark PATH=/opt/python/bin:${PATH}
# Spark's own resolver fetches Avro, for a program that does nothing.
RUN touch /tmp/nothing.py \
    && spark-submit --conf spark.jars.ivy=/tmp/ivy \
        --packages "org.apache.spark:spark-avro_2.13:${PYSPARK_VERSION}" /tmp/nothing.py \
    && install -D -m 0644 /tmp/ivy/jars/*spark-avro*.jar "/opt/jars/spark-avro_2.13-${PYSPARK_VERSION}.jar" \
    && rm -r /tmp/ivy /tmp/nothing.py \
    && install -d -o 10001 -g 0 -m 0770 /opt/cache
COPY --from=build /out/${TARGETARCH}/dataproc-emulator /usr/local/bin/
USER 10001
WORKDIR /home/emulator
RUN dataproc-emulator prepare-spark
# A killed driver leaves orphans, which process 1 has to reap.
ENTRYPOINT ["tini", "--", "dataproc-emulator"]

# Last, so that it is the default target.
FROM base AS emulator
ARG TARGETARCH
COPY --from=build /out/${TARGETARCH}/dataproc-emulator /usr/local/bin/
USER 10001
WORKDIR /home/emulator
